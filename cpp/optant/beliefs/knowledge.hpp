// What measuring one of several independent alternatives is worth. V is double, or lanes with a case in each.
//
// Measurements of an alternative move its mean. They are worth the expected rise of the highest mean, which depends
// on the others only through their highest mean: the rival.
#pragma once

#include <cstddef>

#include "optant/beliefs/beta.hpp"
#include "optant/beliefs/normal_loss.hpp"
#include "optant/beliefs/normal_mean.hpp"

namespace optant::beliefs {

// The two highest of mean(0), ..., mean(count - 1).
template <class V>
struct Leaders {
  V first;
  V second;

  template <class Mean>
  OPTANT_INLINE static Leaders among(std::size_t count, Mean mean) {
    Leaders leaders{simd::splat<V>(-INFINITY), simd::splat<V>(-INFINITY)};
    for (std::size_t at = 0; at < count; ++at) {
      const V value = mean(at);
      leaders.second = simd::max(leaders.second, simd::min(leaders.first, value));
      leaders.first = simd::max(leaders.first, value);
    }
    return leaders;
  }

  OPTANT_INLINE V rival_of(const V& mean) const { return mean == first ? second : first; }
  OPTANT_INLINE V gap(const V& mean) const { return simd::abs<V>(mean - rival_of(mean)); }
};

// Kriging's yardstick: the mean of the alternative with the highest mean + sd, or the highest such mean.
template <class V, class Mean, class Sd>
OPTANT_INLINE V mean_of_highest_reach(std::size_t count, Mean mean, Sd sd) {
  const V reach = Leaders<V>::among(count, [&](std::size_t at) OPTANT_KERNEL { return mean(at) + sd(at); }).first;
  const auto if_reaching = [&](std::size_t at) OPTANT_KERNEL {
    return mean(at) + sd(at) == reach ? mean(at) : simd::splat<V>(-INFINITY);
  };
  return Leaders<V>::among(count, if_reaching).first;
}

// A belief's standard deviation, and the number of measurements that the belief is worth.
template <class V>
struct Doubt {
  V sd;
  V weight;

  OPTANT_INLINE static Doubt of(const NormalMean<V>& belief) {
    const V ratio = belief.noise_sd / belief.sd;
    return {belief.sd, ratio * ratio};
  }

  OPTANT_INLINE static Doubt of(const Beta<V>& belief) {
    const V both = belief.alpha + belief.beta;
    return {simd::sqrt<V>(belief.alpha * belief.beta / (both + 1.0)) / both, both};
  }

  // The standard deviation of the move that this many measurements give the mean.
  OPTANT_INLINE V spread(const V& measurements) const { return sd / simd::sqrt<V>(1.0 + weight / measurements); }

  // log V(m), where V(m) = spread f(-gap / spread). It is exact for a normal belief.
  OPTANT_INLINE V log_value(const V& gap, const V& measurements) const {
    const V move = spread(measurements);
    return simd::log(move) + log_normal_loss_below<V>(gap / move);
  }

  // The real m in [1, most] with the highest V(m) / m, which has one peak.
  //
  // With u = (gap / spread)^2, a = gap / sd and g = f(-sqrt u) / phi(sqrt u), m V'(m) = V(m) says u (1 - 2 g) = a^2.
  // The first guess at u is right for a = 0 and for large a, and Newton's method has a slope of at least 0.3.
  OPTANT_INLINE V best_repeats(const V& gap, double most) const {
    const V a = gap / sd, target = a * a;
    V u = target + 2.0 - 1.6254 / (1.0 + target);
#pragma GCC unroll 1
    for (int turn = 0; turn < 4; ++turn) {
      const V g = normal_loss_over_density(simd::sqrt(u));
      u -= (u * (1.0 - 2.0 * g) - target) / (2.0 - (3.0 + u) * g);
    }
    const V peak = weight * (target / (2.0 * u * normal_loss_over_density(simd::sqrt(u))));
    return simd::min(simd::max(peak, simd::splat<V>(1.0)), simd::splat<V>(most));
  }
};

// The exact value of one trial: 0 unless a success lifts the mean above the rival, or a failure drops it below.
template <class V>
OPTANT_INLINE V one_trial_value(const Beta<V>& belief, const V& mean, const V& rival) {
  const V trials = belief.alpha + belief.beta + 1.0;
  const V by_success = mean * ((belief.alpha + 1.0) / trials - rival);
  const V by_failure = (1.0 - mean) * (rival - belief.alpha / trials);
  return simd::max(mean > rival ? by_failure : by_success, V{});
}

// The logarithm of the exact value of several trials. It takes time in proportion to their number.
double log_trials_value(const Beta<double>& belief, double rival, std::size_t trials);

// The whole m in [1, most] with the highest V(m) / m, or 1 if V is 0 throughout.
std::size_t best_trials(const Beta<double>& belief, double rival, std::size_t most);

}  // namespace optant::beliefs
