// A normal belief about a mean, straight from a tally of rewards. One that is drawn from often is a `NormalMean`.
#pragma once

#include "optant/beliefs/normal_mean.hpp"

namespace optant::beliefs {

// The belief after `weight` rewards that add up to `sum`: its variance is noise_sd^2 / weight.
template <class V>
struct Normal {
  V weight;
  V sum;
  double noise_sd;

  using Luck = typename NormalMean<V>::Luck;

  OPTANT_INLINE V draw(const Luck& luck) const { return (sum + noise_sd * simd::sqrt(weight) * luck.z) / weight; }
};

}  // namespace optant::beliefs
