// Positive draws that keep their order however far they lie beyond the range of a double, as those of tiny shapes do.
#pragma once

#include <cmath>

#include "optant/support/simd.hpp"

namespace optant::beliefs {

// Up to e^600, and down to e^-600, a draw stands for itself.
inline constexpr double largest_plain_log = 600, largest_plain_draw = 3.77e260;

// draw e^log_factor, with the logarithm's excess over 600 shrunk to its own logarithm.
[[gnu::noinline]] inline double squeezed_product(double draw, double log_factor) {
  if (const double plain = draw * std::exp(log_factor); 1 / largest_plain_draw < plain && plain < largest_plain_draw) {
    return plain;
  }
  const double log = std::log(draw) + log_factor, excess = std::abs(log) - largest_plain_log;
  return std::exp(excess > 0 ? std::copysign(largest_plain_log + std::log1p(excess), log) : log);
}

// The rate of a `Tail`. Above a squeezed bar it is 0, which bounds nothing.
template <class V>
OPTANT_INLINE V rate_if_plain(const V& bar, const V& rate) {
  return bar < largest_plain_draw ? rate : V{};
}

}  // namespace optant::beliefs
