// Gamma draws by Marsaglia and Tsang's method (2000), one at a time or in lanes.
//
// A `Source` is anything with uniform() and normal().
#pragma once

#include <cmath>

#include "optant/support/generator.hpp"

namespace optant::random {

// One attempt at a draw of shape 1 or more, from a standard normal z and a uniform u.
// With d = shape - 1/3 and v = 1 + z / sqrt(9 d), the candidate is d v^3.
template <class V>
struct GammaAttempt {
  V z;
  V u;
  V root;  // sqrt(d)

  // The candidate is side()^3 / root.
  OPTANT_INLINE V side() const { return root + z * (1.0 / 3); }

  // A bit for each lane that needs the full test: the chance of rejection is below z^4 / (108 d min(v, 1)).
  OPTANT_INLINE unsigned doubtful() const {
    const V square = z * z;
    return simd::at_least(square * square, 108.0 * u * root * simd::min(side(), root));
  }

  bool accepted() const {
    if (!doubtful()) return true;
    const double v = side() / root;
    return v > 0 && std::log(1 - u) < z * z / 2 + root * root * (1 - v * v * v + 3 * std::log(v));
  }
};

// A draw as a fraction, since a ratio of draws then needs one division.
template <class V>
struct Fraction {
  V numerator;
  V denominator;
};

template <class Source>
double accepted_side(Source& source, double root) {
  while (true) {
    const GammaAttempt<double> attempt{source.normal(), source.uniform(), root};
    if (attempt.accepted()) return attempt.side();
  }
}

[[gnu::noinline]] inline double settled_side(double z, double u, double root) {
  if (const GammaAttempt<double> attempt{z, u, root}; attempt.accepted()) return attempt.side();
  auto spare = Generator<>::hashed(simd::bit_cast<std::uint64_t>(z));
  return accepted_side(spare, root);
}

// For a shape of 1 or more, from a standard normal z and a uniform u.
template <class V>
OPTANT_INLINE Fraction<V> large_gamma_in_lanes(const V& shape, const V& z, const V& u) {
  const GammaAttempt<V> attempt{z, u, simd::sqrt(shape - 1.0 / 3)};
  V side = attempt.side();
  if (const unsigned doubtful = attempt.doubtful()) [[unlikely]] {
    V settled = side;
    const GammaAttempt<V> tried = attempt;
    simd::for_lanes(doubtful, [&](int lane) OPTANT_KERNEL {
      using simd::lane_of;
      simd::set_lane(settled, lane,
                     settled_side(lane_of(tried.z, lane), lane_of(tried.u, lane), lane_of(tried.root, lane)));
    });
    side = settled;
  }
  return {side * side * side, attempt.root};
}

template <class Source>
double large_gamma(Source& source, double shape) {
  const double root = std::sqrt(shape - 1.0 / 3);
  const double side = accepted_side(source, root);
  return side * side * side / root;
}

// Any shape. In logs, because a small shape gives draws that underflow.
template <class Source>
double log_gamma_draw(Source& source, double shape) {
  if (shape >= 1) return std::log(large_gamma(source, shape));
  const double boosted = std::log(large_gamma(source, shape + 1));
  return boosted + std::log(source.uniform()) / shape;
}

}  // namespace optant::random
