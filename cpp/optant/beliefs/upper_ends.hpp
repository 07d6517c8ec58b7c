// For each conjugate belief: what it becomes after a whole sample, and the upper ends of its mean reward.
//
// A quantile is on any axis that ranks as the mean reward does and that the family shares.
#pragma once

#include <algorithm>
#include <cmath>

#include "optant/beliefs/beta.hpp"
#include "optant/beliefs/gamma.hpp"
#include "optant/beliefs/normal_gamma.hpp"
#include "optant/beliefs/normal_mean.hpp"
#include "optant/beliefs/quantiles.hpp"
#include "optant/beliefs/sample.hpp"

namespace optant::beliefs {

struct Spread {
  double mean;
  double sd;
};

// Stands for a moment that is infinite.
inline constexpr double boundless = 1e200;

inline Beta<double> after(const Beta<double>& prior, const Sample<double>& seen) {
  const double hits = seen.count * std::clamp(seen.mean, 0.0, 1.0);
  return {prior.alpha + hits, prior.beta + (seen.count - hits)};
}

inline Spread spread(const Beta<double>& belief) {
  const double both = belief.alpha + belief.beta;
  return {belief.alpha / both, std::sqrt(belief.alpha * belief.beta / (both + 1)) / both};
}

inline double quantile(const Beta<double>& belief, Rarity rarity) {
  return beta_log_odds_quantile(belief.alpha, belief.beta, rarity);
}

template <bool Waits>
Gamma<double, Waits> after(const Gamma<double, Waits>& prior, const Sample<double>& seen) {
  const double sum = seen.count * std::max(seen.mean, 0.0);
  return {prior.shape + (Waits ? seen.count : sum), prior.rate + (Waits ? sum : seen.count)};
}

inline Spread spread(const GammaCounts<double>& belief) {
  return {belief.estimate(), std::sqrt(belief.shape) / belief.rate};
}

inline Spread spread(const GammaWaits<double>& belief) {
  const double mean = belief.shape > 1 ? belief.rate / (belief.shape - 1) : boundless;
  return {mean, belief.shape > 2 ? mean / std::sqrt(belief.shape - 2) : boundless};
}

inline double quantile(const GammaCounts<double>& belief, Rarity rarity) {
  return gamma_log_quantile(belief.shape, rarity) - std::log(belief.rate);
}

inline double quantile(const GammaWaits<double>& belief, Rarity rarity) {
  return inverse_gamma_log_quantile(belief.shape, rarity) + std::log(belief.rate);
}

inline NormalMean<double> after(const NormalMean<double>& prior, const Sample<double>& seen) {
  const double variance = prior.sd * prior.sd, noise = prior.noise_sd * prior.noise_sd;
  const double inverse = 1 / (noise + seen.count * variance), kept = noise * inverse;
  return {kept * prior.mean + seen.count * variance * inverse * seen.mean, prior.sd * std::sqrt(kept), prior.noise_sd};
}

inline Spread spread(const NormalMean<double>& belief) { return {belief.mean, belief.sd}; }

inline double quantile(const NormalMean<double>& belief, Rarity rarity) { return belief.mean + rarity.z * belief.sd; }

inline NormalGamma<double> after(const NormalGamma<double>& prior, const Sample<double>& seen) {
  const double weight = prior.weight + seen.count, kept = prior.weight / weight, error = seen.mean - prior.mean;
  return {kept * prior.mean + seen.count / weight * seen.mean, weight, prior.shape + seen.count / 2,
          prior.rate + (seen.spread + kept * seen.count * error * error) / 2};
}

inline Spread spread(const NormalGamma<double>& belief) {
  return {belief.mean, belief.shape > 1 ? std::sqrt(belief.rate / (belief.weight * (belief.shape - 1))) : boundless};
}

inline double quantile(const NormalGamma<double>& belief, Rarity rarity) {
  return belief.mean + std::sqrt(2 * belief.rate / belief.weight) * student_quantile(belief.shape, rarity);
}

// Rewards that are just what the belief expects: they narrow it, and leave its estimates alone.
template <class Belief>
Sample<double> expected_sample(const Belief& belief, double count) {
  return {count, belief.estimate(), 0};
}

inline Sample<double> expected_sample(const NormalGamma<double>& belief, double count) {
  return {count, belief.mean, count * belief.rate / belief.shape};
}

}  // namespace optant::beliefs
