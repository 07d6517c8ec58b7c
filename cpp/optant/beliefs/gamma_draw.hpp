// A gamma draw of any shape, in lanes, from random numbers that were taken beforehand.
#pragma once

#include <cmath>

#include "optant/support/gamma.hpp"

namespace optant::beliefs {

// A gamma draw of a shape below 1 is one of that shape + 1, times u^(1 / shape). This leaves out that factor.
template <class V>
OPTANT_INLINE random::Fraction<V> raised_gamma_draw(const V& shape, const V& z, const V& u) {
  const V one = simd::splat<V>(1.0);
  return random::large_gamma_in_lanes<V>(shape < one ? shape + one : shape, z, u);
}

[[gnu::noinline]] inline double small_shape_log_factor(double shape, std::uint64_t seed) {
  return -random::Generator<>::hashed(seed).exponential() / shape;
}

// Calls apply(lane, logarithm of the factor) for each lane that needs one.
template <class V, class Apply>
OPTANT_INLINE void for_small_shapes(const V& shape, const V& u, Apply apply) {
  if (const unsigned small = simd::below(shape, simd::splat<V>(1.0))) [[unlikely]] {
    const auto seed = simd::bit_cast<simd::WordsLike<V>>(u);
    const V shapes = shape;
    simd::for_lanes(small, [&](int lane) OPTANT_KERNEL {
      apply(lane, small_shape_log_factor(simd::lane_of(shapes, lane), simd::lane_of(seed, lane)));
    });
  }
}

// log(a^a e^-a / Gamma(a)). The terms of a large shape would cancel, so there it is Stirling's series.
template <class V>
OPTANT_INLINE V log_gamma_peak(const V& shape) {
  const V log = simd::log(shape);
  const V large = 0.5 * log - simd::log_root_two_pi - (1.0 / 12) / shape;
  return shape > 1e3 ? large : shape * (log - 1.0) - simd::log_gamma(simd::min(shape, simd::splat<V>(1e3)));
}

}  // namespace optant::beliefs
