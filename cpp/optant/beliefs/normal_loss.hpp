// f(z) = E max(z + Z, 0) = z Phi(z) + phi(z) for a standard normal Z, on SIMD lanes or one double.
//
// The two terms cancel for z < 0. So f(-s) = phi(s) g(s) is found from g, which falls from 1 at 0 like 1 / s^2,
// and f(s) = s + f(-s). Every width gives the same bits.
#pragma once

#include "optant/support/exponential.hpp"

namespace optant::beliefs {

// g(s) = f(-s) / phi(s) for s >= 0, to a relative error of 3e-15.
// The polynomial interpolates (s + 5)^2 g(s) at the Chebyshev points of t = (s - 5) / (s + 5).
template <class V>
OPTANT_INLINE V normal_loss_over_density(const V& s) {
  constexpr std::array series{
      3.595947642342117,      -5.818827313525652,     6.082374411361466,      -4.798223165116956,
      2.934497249088012,      -1.3522814189963412,    0.4174014968418235,     -0.04402656675890032,
      -0.03029239228707817,   0.015146922025944042,   -0.0002650594329099952, -0.0019986022425210167,
      0.00041387395887681013, 0.00023687493803676226, -9.152976038209473e-05, -3.087038864861674e-05,
      1.6780540944098734e-05, 4.90857385140254e-06,   -2.843056805292043e-06, -9.055106216796174e-07,
      4.0488575525594316e-07, 1.519824142377699e-07,  -3.448181974081525e-08, -1.4980605969744334e-08};
  const V inverse = 1.0 / (s + 5.0);
  return simd::polynomial<V>(1.0 - 10.0 * inverse, series) * inverse * inverse;
}

// f(z), to a relative error of 2e-13. It is 0 below z = -37.4, where it would be under 1e-307.
template <class V>
OPTANT_INLINE V normal_loss(const V& z) {
  const V s = simd::abs(z), exponent = -0.5 * s * s, least = simd::splat<V>(-700.0);
  const V density = simd::exp(simd::max(exponent, least)) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
  return simd::max(z, V{}) + (exponent < least ? V{} : density * normal_loss_over_density(s));
}

// log (scale f(-s)) for s >= 0 and a scale from 1e-250. It is -infinity once s^2 overflows.
// The product under the logarithm underflows only where s^2 swamps it.
template <class V>
OPTANT_INLINE V log_scaled_normal_loss(const V& scale, const V& s) {
  return simd::log<V>(scale * normal_loss_over_density(s)) - simd::log_root_two_pi - 0.5 * s * s;
}

// log f(-s) for s >= 0, to an error of 3e-15 of max(1, the result).
template <class V>
OPTANT_INLINE V log_normal_loss_below(const V& s) {
  return log_scaled_normal_loss(simd::splat<V>(1.0), s);
}

// log f(z) for any z below infinity.
template <class V>
OPTANT_INLINE V log_normal_loss(const V& z) {
  const V below = log_normal_loss_below(simd::abs(z));
  if (simd::below(V{}, z) == 0) return below;
  return z > 0.0 ? simd::log(normal_loss(z)) : below;
}

}  // namespace optant::beliefs
