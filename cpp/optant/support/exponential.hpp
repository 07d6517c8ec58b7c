// The exponential function on SIMD lanes or one double, with the same bits at every width.
#pragma once

#include "optant/support/elementary.hpp"

namespace optant::simd {

// exp(x) = 2^k exp(x - k ln 2), for |x| <= 700, to a relative error of 1e-13.
template <class V>
OPTANT_INLINE V exp(const V& x) {
  constexpr auto series = [] {
    std::array<double, 12> c{1.0};
    for (std::size_t k = 1; k < c.size(); ++k) c[k] = c[k - 1] / static_cast<double>(k);
    return c;
  }();
  constexpr double rounder = 0x1.8p52 + 1023;  // leaves k, biased as an exponent, in the low bits
  const V rounded = x * std::numbers::log2e + rounder;
  const V power = bit_cast<V>(bit_cast<WordsLike<V>>(rounded) << 52);
  return power * polynomial(x - (rounded - rounder) * std::numbers::ln2, series);
}

}  // namespace optant::simd
