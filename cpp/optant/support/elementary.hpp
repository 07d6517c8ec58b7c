// Elementary functions on SIMD lanes or one double, with the same bits at every width.
#pragma once

#include <array>
#include <numbers>

#include "optant/support/simd.hpp"

namespace optant::simd {

inline constexpr double log_root_two_pi = 0.9189385332046728;

// c[0] + c[1] x + ..., as two interleaved Horner chains to halve the latency.
template <class V, std::size_t N>
OPTANT_INLINE V polynomial(const V& x, const std::array<double, N>& c) {
  static_assert(N % 2 == 0);
  const V square = x * x;
  V even = splat<V>(c[N - 2]);
  V odd = splat<V>(c[N - 1]);
#pragma GCC unroll 16
  for (std::size_t i = N - 2; i > 0; i -= 2) {
    even = even * square + c[i - 2];
    odd = odd * square + c[i - 1];
  }
  return even + odd * x;
}

// A whole number below 2^52 as a double: AVX2 has no such conversion.
template <class U>
OPTANT_INLINE DoublesLike<U> to_double(const U& whole) {
  return bit_cast<DoublesLike<U>>(whole | bit_cast<std::uint64_t>(0x1p52)) - 0x1p52;
}

// The whole part of a number in [0, 2^52).
template <class V>
OPTANT_INLINE WordsLike<V> to_whole(const V& x) {
  const V nearest = (x + 0x1p52) - 0x1p52;
  const V floor = nearest - (nearest > x ? splat<V>(1.0) : V{});
  return bit_cast<WordsLike<V>>(floor + 0x1p52) ^ bit_cast<std::uint64_t>(0x1p52);
}

// The natural logarithm of a positive normal number, to a relative error of 1e-15.
// With x = 2^e m and m in [sqrt(1/2), sqrt(2)), log m = 2 atanh((m - 1) / (m + 1)).
template <class V>
OPTANT_INLINE V log(const V& x) {
  constexpr auto atanh_series = [] {
    std::array<double, 10> c{};
    for (std::size_t k = 0; k < c.size(); ++k) c[k] = 2.0 / (2.0 * k + 1.0);
    return c;
  }();
  constexpr auto one = __builtin_bit_cast(std::uint64_t, 1.0);
  constexpr auto root_half = __builtin_bit_cast(std::uint64_t, std::numbers::sqrt2 / 2);
  const auto shifted = bit_cast<WordsLike<V>>(x) + (one - root_half);
  const V exponent = to_double(shifted >> 52) - 1023.0;
  const V mantissa = bit_cast<V>((shifted & ((std::uint64_t{1} << 52) - 1)) + root_half);
  const V ratio = (mantissa - 1.0) / (mantissa + 1.0);
  return exponent * std::numbers::ln2 + ratio * polynomial(ratio * ratio, atanh_series);
}

// log Gamma(x) for x in [1e-30, 1e30], by Stirling's series at x + 8. The error is 1e-14 of max(1, the result).
template <class V>
OPTANT_INLINE V log_gamma(const V& x) {
  constexpr std::array stirling_series{1.0 / 12,   -1.0 / 360,      1.0 / 1260, -1.0 / 1680,
                                       1.0 / 1188, -691.0 / 360360, 1.0 / 156,  -3617.0 / 122400};
  const V ends = x * (x + 7.0);
  const V rising = (ends * (ends + 6.0)) * ((ends + 10.0) * (ends + 12.0));  // x (x + 1) ... (x + 7)
  const V y = x + 8.0;
  const V inverse = 1.0 / y;
  const V series = inverse * polynomial(inverse * inverse, stirling_series);
  return (y - 0.5) * log(y) - y + log_root_two_pi + series - log(rising);
}

// sin x for |x| <= pi / 4, to an error of 1e-16.
template <class V>
OPTANT_INLINE V small_sine(const V& x) {
  constexpr auto sine_series = [] {
    std::array<double, 8> c{1.0};
    for (std::size_t k = 1; k < c.size(); ++k) c[k] = -c[k - 1] / (2.0 * k * (2.0 * k + 1.0));
    return c;
  }();
  return x * polynomial(x * x, sine_series);
}

}  // namespace optant::simd
