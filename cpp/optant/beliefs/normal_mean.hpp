// A normal belief about the mean of rewards whose noise is normal with a known standard deviation.
#pragma once

#include <array>
#include <cmath>

#include "optant/beliefs/density.hpp"
#include "optant/beliefs/tail.hpp"
#include "optant/support/generator.hpp"

namespace optant::beliefs {

template <class V>
struct NormalMean {
  V mean;
  V sd;
  V noise_sd;

  template <class Lanes>
  using In = NormalMean<Lanes>;
  static constexpr std::size_t size = 3, learned = 2;
  static constexpr double least_draw = -INFINITY;
  OPTANT_INLINE std::array<V, size> parts() const { return {mean, sd, noise_sd}; }
  bool sound() const { return sd > 0 && noise_sd > 0; }

  OPTANT_INLINE NormalMean after(const V& reward) const {
    const V variance = sd * sd, noise = noise_sd * noise_sd, inverse = 1.0 / (variance + noise);
    return {(noise * mean + variance * reward) * inverse, noise_sd * simd::sqrt(variance * inverse), noise_sd};
  }

  OPTANT_INLINE V estimate() const { return mean; }

  struct alignas(sizeof(V)) Luck {
    V z;

    OPTANT_INLINE static Luck from(random::Generator<simd::WordsLike<V>>& generator) { return {generator.normal()}; }
  };

  OPTANT_INLINE V draw(const Luck& luck) const { return mean + sd * luck.z; }

  // Distances above the bar are in standard deviations.
  OPTANT_INLINE Tail<V> tail(const V& bar) const {
    const V z = (bar - mean) / sd;
    return {-0.5 * z * z - simd::log_root_two_pi, z};
  }

  double above(double bar, double distance) const { return bar + distance * sd; }
  double sag(double /*bar*/, double distance) const { return distance * distance / 2; }

  // Of the mean itself.
  struct Density {
    double centre, width, precision, log_peak;

    explicit Density(const NormalMean& belief)
        : centre(belief.mean),
          width(resolvable(belief.sd, centre)),
          precision(1 / (width * width)),
          log_peak(-std::log(width) - simd::log_root_two_pi) {}

    static double point(double x) { return x; }

    Height at(double x) const {
      const double slope = (centre - x) * precision;
      return {log_peak - 0.5 * slope * (centre - x), slope, precision};
    }
  };
};

}  // namespace optant::beliefs
