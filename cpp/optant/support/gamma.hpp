// Gamma draws by Marsaglia and Tsang's method (2000), in lanes or one at a time.
//
// A `Source` is anything with uniform() and normal().
#pragma once

#include <cmath>

#include "optant/support/simd.hpp"

namespace optant::random {

// One attempt at a draw of shape 1 or more, from a standard normal z and a uniform u.
// With d = shape - 1/3 and v = 1 + z / sqrt(9 d), the candidate is d v^3.
template <class V>
struct GammaAttempt {
  V z;
  V u;
  V root;  // sqrt(d)
  V side;  // v sqrt(d)

  OPTANT_INLINE GammaAttempt(const V& shape, const V& normal, const V& uniform)
      : z(normal), u(uniform), root(simd::sqrt(shape - 1.0 / 3)), side(root + normal * (1.0 / 3)) {}

  // The candidate is cube() / root.
  OPTANT_INLINE V cube() const { return side * side * side; }

  // A bit for each lane that needs no logarithm: the chance of rejection is below z^4 / (108 d min(v, 1)).
  OPTANT_INLINE unsigned surely_accepted() const {
    const V square = z * z;
    return simd::at_least(108.0 * u * root * simd::min(side, root), square * square);
  }

  bool accepted() const {
    if (surely_accepted()) return true;
    const double v = side / root;
    return v > 0 && std::log(1 - u) < z * z / 2 + root * root * (1 - v * v * v + 3 * std::log(v));
  }
};

// A draw of shape 1 or more, whose first attempt uses the given normal and uniform.
template <class Source>
double large_gamma(Source& source, double shape, double normal, double uniform) {
  while (true) {
    const GammaAttempt<double> attempt(shape, normal, uniform);
    if (attempt.accepted()) return attempt.cube() / attempt.root;
    normal = source.normal();
    uniform = source.uniform();
  }
}

template <class Source>
double large_gamma(Source& source, double shape) {
  const double normal = source.normal();
  return large_gamma(source, shape, normal, source.uniform());
}

// Any shape. In logs, because a small shape gives draws that underflow.
template <class Source>
double log_gamma_draw(Source& source, double shape) {
  if (shape >= 1) return std::log(large_gamma(source, shape));
  const double boosted = std::log(large_gamma(source, shape + 1));
  return boosted + std::log(source.uniform()) / shape;
}

}  // namespace optant::random
