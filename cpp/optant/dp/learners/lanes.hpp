// Four lanes at every SIMD level: a learner's rows are short, and a fixed width keeps the order of its sums.
#pragma once

#include <cstddef>

#include "optant/support/simd.hpp"

namespace optant::dp::learners {

inline constexpr std::size_t lanes = 4;
using Lanes = simd::Doubles<lanes>;

OPTANT_INLINE double highest(const Lanes& values) {
  return simd::max(simd::max(values[0], values[2]), simd::max(values[1], values[3]));
}

OPTANT_INLINE double total(const Lanes& values) { return (values[0] + values[2]) + (values[1] + values[3]); }

}  // namespace optant::dp::learners
