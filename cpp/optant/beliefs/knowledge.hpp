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
    return log_scaled_normal_loss<V>(move, gap / move);
  }

  // log (V(m) / m).
  OPTANT_INLINE V log_rate(const V& gap, const V& measurements) const {
    const V move = spread(measurements);
    return log_scaled_normal_loss<V>(move / measurements, gap / move);
  }

  // The real m in [1, most] with the highest V(m) / m, which has one peak. The relative error is below 1e-12.
  //
  // With s = gap / spread, a = gap / sd and g = f(-s) / phi(s), m V'(m) = V(m) says s^2 (1 - 2 g) = a^2, and then
  // m = weight a^2 / (2 s^2 g). The polynomial interpolates 1 / (2 s^2 g) at the Chebyshev points of
  // t = (r - 1.5) / (r + 1.5), where r = sqrt(a^2 + c) - sqrt c. The root s has a branch point at a^2 = -c, but none in
  // r.
  OPTANT_INLINE V best_repeats(const V& gap, double most) const {
    constexpr double c = 0.040355750663642435, root_c = 0.2008874079270337;
    constexpr std::array series{
        0.7872360031024745,      -0.6815715154642542,     0.5384128197027829,     -0.24853006507159814,
        0.18103563149271354,     -0.09859033988475016,    0.05068684720622727,    -0.04041705641486166,
        0.015271345648087988,    -0.01213643359507791,    0.008049025564599514,   -0.0015954933260588732,
        0.003907855691333458,    -0.0006289947378438872,  0.0005070058970876667,  -0.0011800210477255469,
        -0.0006711572195314906,  -0.0005916953801169826,  0.0005452762748842741,  0.0003386234377554198,
        -0.0005393520284715602,  -0.00010407782612058928, 0.00123910385183106,    0.00039730160473887423,
        -0.0012193936778687774,  -0.000629172016969979,   0.0006342552654737628,  0.00041011573511616663,
        -0.00017301026681542316, -0.00013046115528111052, 2.0506933958971125e-05, 1.6521704280444456e-05};
    const V a = gap / sd, t = 1.0 - 3.0 / (simd::sqrt<V>(a * a + c) + (1.5 - root_c));
    const V peak = weight * (a * a) * simd::polynomial(t, series);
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
