// A belief about the mean and the precision of normal rewards.
#pragma once

#include <array>
#include <cmath>

#include "optant/beliefs/density.hpp"
#include "optant/beliefs/gamma_draw.hpp"
#include "optant/beliefs/tail.hpp"

namespace optant::beliefs {

// The precision is Gamma(shape, rate), and given it the mean is N(mean, 1 / (weight precision)).
// So (the mean - `mean`) / spread() has a density proportional to (1 + s^2)^-(shape + 1/2): Student's.
template <class V>
struct NormalGamma {
  V mean;
  V weight;
  V shape;
  V rate;

  template <class Lanes>
  using In = NormalGamma<Lanes>;
  static constexpr std::size_t size = 4, learned = 4;
  static constexpr double least_draw = -INFINITY;
  OPTANT_INLINE std::array<V, size> parts() const { return {mean, weight, shape, rate}; }
  bool sound() const { return weight > 0 && shape >= 0.1 && rate > 0; }

  OPTANT_INLINE NormalGamma after(const V& reward) const {
    const V error = reward - mean, gain = 1.0 / (weight + 1.0), kept = weight * gain;
    return {kept * mean + gain * reward, weight + 1.0, shape + 0.5, rate + 0.5 * kept * error * error};
  }

  OPTANT_INLINE V estimate() const { return mean; }

  struct alignas(sizeof(V)) Luck {
    V z_mean, z, u;

    OPTANT_INLINE static Luck from(random::Generator<simd::WordsLike<V>>& generator) {
      return {generator.normal(), generator.normal(), generator.uniform()};
    }
  };

  OPTANT_INLINE V draw(const Luck& luck) const {
    const auto [over, under] = raised_gamma_draw(shape, luck.z, luck.u);
    V error = luck.z_mean * simd::sqrt(rate * under / (weight * over));
    for_small_shapes(shape, luck.u, [&](int lane, double log_factor) OPTANT_KERNEL {
      simd::set_lane(error, lane, simd::lane_of(error, lane) * std::exp(-log_factor / 2));
    });
    return mean + error;
  }

  // Student's density is not log-concave, but that of x = asinh(s) is: cosh(x)^(-2 shape). Distances are in x.
  OPTANT_INLINE Tail<V> tail(const V& bar) const {
    const V sinh = (bar - mean) / spread(), cosh_squared = 1.0 + sinh * sinh;
    return {log_peak() - shape * simd::log(cosh_squared), 2.0 * shape * sinh / simd::sqrt(cosh_squared)};
  }

  double above(double bar, double distance) const {
    return mean + spread() * std::sinh(std::asinh((bar - mean) / spread()) + distance);
  }

  double sag(double bar, double distance) const {
    const double tanh = (bar - mean) / std::hypot(bar - mean, spread());
    return 2 * shape * (std::log1p((1 - tanh) / 2 * std::expm1(-2 * distance)) + (1 - tanh) * distance);
  }

  // Of the mean itself.
  struct Density {
    double centre, power, width, spread, log_peak;

    explicit Density(const NormalGamma& belief)
        : centre(belief.mean),
          power(2 * belief.shape + 1),
          width(resolvable(belief.spread() / std::sqrt(power), centre)),
          spread(width * std::sqrt(power)),
          log_peak(belief.log_peak() - std::log(spread)) {}

    static double point(double x) { return x; }

    Height at(double x) const {
      const double s = std::clamp((x - centre) / spread, -1e150, 1e150), fall = 1 / (1 + s * s);
      return {log_peak - power / 2 * std::log1p(s * s), -power * s * fall / spread,
              power * fall * (2 * fall - 1) / (spread * spread)};
    }
  };

 private:
  OPTANT_INLINE V spread() const { return simd::sqrt(2.0 * rate / weight); }

  // log(Gamma(shape + 1/2) / (Gamma(shape) sqrt(pi))), through Legendre's duplication formula.
  OPTANT_INLINE V log_peak() const {
    return 2.0 * log_gamma_peak(shape) - log_gamma_peak<V>(2.0 * shape) + std::numbers::ln2;
  }
};

}  // namespace optant::beliefs
