// What the rewards of an alternative have shown: all that a conjugate belief needs.
#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "optant/support/simd.hpp"

namespace optant::beliefs {

// V is double, or SIMD lanes with an alternative in each.
template <class V>
struct Tally {
  V count;
  V sum;
};

class Tallies {
 public:
  explicit Tallies(std::size_t size) : counts_(simd::padded(size)), sums_(simd::padded(size)) {}

  void clear() {
    std::ranges::fill(counts_, 0.0);
    std::ranges::fill(sums_, 0.0);
  }

  template <class V = double>
  OPTANT_INLINE Tally<V> at(std::size_t first) const {
    return {simd::load<V>(&counts_[first]), simd::load<V>(&sums_[first])};
  }

  Tally<double> add(std::size_t at, double reward) { return {counts_[at] += 1, sums_[at] += reward}; }

  void swap(std::size_t one, std::size_t other) {
    std::swap(counts_[one], counts_[other]);
    std::swap(sums_[one], sums_[other]);
  }

 private:
  std::vector<double> counts_;
  std::vector<double> sums_;
};

}  // namespace optant::beliefs
