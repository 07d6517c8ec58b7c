// A normal belief about the mean of rewards whose noise is normal with a known standard deviation.
#pragma once

#include <cmath>

#include "optant/beliefs/tail.hpp"
#include "optant/beliefs/tally.hpp"
#include "optant/support/generator.hpp"

namespace optant::beliefs {

// The belief after `weight` rewards that add up to `sum`: its variance is noise_sd^2 / weight.
template <class V>
struct Normal {
  V weight;
  V sum;
  double noise_sd;

  static Normal prior(double mean, double variance, double noise_sd) {
    const double weight = noise_sd * noise_sd / variance;
    return {weight, weight * mean, noise_sd};
  }

  template <class Lanes>
  OPTANT_INLINE Normal<Lanes> updated(const Tally<Lanes>& tally) const {
    return {weight + tally.count, sum + tally.sum, noise_sd};
  }

  OPTANT_INLINE V mean() const { return sum / weight; }

  // The random numbers of one draw.
  struct alignas(sizeof(V)) Luck {
    V z;

    OPTANT_INLINE static Luck from(random::Generator<simd::WordsLike<V>>& generator) { return {generator.normal()}; }
  };

  OPTANT_INLINE V draw(const Luck& luck) const { return (sum + noise_sd * simd::sqrt(weight) * luck.z) / weight; }

  // Distances above the bar are in standard deviations.
  OPTANT_INLINE Tail<V> tail(const V& bar) const {
    const V z = (bar * weight - sum) / (noise_sd * simd::sqrt(weight));
    return {-0.5 * z * z - simd::log_root_two_pi, z};
  }

  double above(double bar, double distance) const { return bar + distance * noise_sd / std::sqrt(weight); }

  // How far the log density lies below its tangent at the bar.
  double sag(double /*bar*/, double distance) const { return distance * distance / 2; }
};

}  // namespace optant::beliefs
