#include "optant/beliefs/sampled.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <limits>
#include <numeric>
#include <stdexcept>

namespace optant::beliefs {
namespace {

// Adds term(model) to each log weight, unless that would rule out every model.
template <class Term>
bool reweigh(std::span<double> log_weights, Term term) {
  double top = -std::numeric_limits<double>::infinity();
  for (std::size_t model = 0; model < log_weights.size(); ++model)
    top = std::max(top, log_weights[model] + term(model));
  if (!std::isfinite(top)) return false;
  for (std::size_t model = 0; model < log_weights.size(); ++model) {
    log_weights[model] = (log_weights[model] + term(model)) - top;
  }
  return true;
}

bool reweigh_normal(const Models& models, std::span<double> log_weights, std::size_t arm, double average,
                    double count) {
  // Distances count from the nearest live model's, so that a wild reward cannot overflow or swamp the weights.
  const auto distance = [&](std::size_t model) { return std::abs(average - models.value(model, arm)); };
  double nearest = std::numeric_limits<double>::infinity();
  for (std::size_t model = 0; model < models.count; ++model) {
    if (std::isfinite(log_weights[model])) nearest = std::min(nearest, distance(model));
  }
  const double sd = models.noise_sd[arm];
  return reweigh(log_weights, [&](std::size_t model) {
    const double own = distance(model);
    return own <= nearest ? 0 : -0.5 * count * ((own - nearest) / sd) * ((own + nearest) / sd);
  });
}

}  // namespace

Models Models::normal(std::span<const double> values, std::span<const double> noise_sd) {
  Models models;
  models.arms = noise_sd.size();
  models.count = values.size() / models.arms;
  models.values.assign(values.begin(), values.end());
  models.noise_sd.assign(noise_sd.begin(), noise_sd.end());
  return models;
}

Models Models::yes_or_no(std::span<const double> chances, std::span<const double> payoffs) {
  Models models;
  models.arms = payoffs.size();
  models.count = chances.size() / models.arms;
  models.payoffs.assign(payoffs.begin(), payoffs.end());
  for (auto* table : {&models.values, &models.yes, &models.log_yes, &models.log_no}) table->resize(chances.size());
  for (std::size_t model = 0, at = 0; model < models.count; ++model) {
    for (std::size_t arm = 0; arm < models.arms; ++arm, ++at) {
      models.values[at] = chances[at] * payoffs[arm];
      models.yes[arm * models.count + model] = chances[at];
      models.log_yes[arm * models.count + model] = std::log(chances[at]);
      models.log_no[arm * models.count + model] = std::log1p(-chances[at]);
    }
  }
  return models;
}

void Models::check(std::size_t arm, double reward) const {
  if (payoffs.empty() || reward == 0 || std::abs(reward - payoffs[arm]) <= 1e-6 * std::abs(payoffs[arm])) return;
  char message[200];
  std::snprintf(message, sizeof message,
                "Alternative %zu pays %.9g or 0 under this yes/no belief, not %.9g. For other rewards, give the belief "
                "the right payoff, or a noise_sd.",
                arm, payoffs[arm], reward);
  throw std::invalid_argument(message);
}

bool Models::update(std::span<double> log_weights, std::size_t arm, double reward) const {
  check(arm, reward);
  if (!noise_sd.empty()) return reweigh_normal(*this, log_weights, arm, reward, 1);
  const double* terms = &(reward != 0 ? log_yes : log_no)[arm * count];
  return reweigh(log_weights, [&](std::size_t model) { return terms[model]; });
}

void Models::expect(std::span<double> log_weights, std::span<const double> counts) const {
  // A share of a yes and a share of a no would rule out every model that is sure of either.
  constexpr double least_log = -30;
  const std::vector<double> weights = weights_of(log_weights);
  for (std::size_t arm = 0; arm < arms; ++arm) {
    if (counts[arm] == 0) continue;
    const bool normal = !noise_sd.empty();
    double expected = 0;
    for (std::size_t model = 0; model < count; ++model) {
      expected += weights[model] * (normal ? value(model, arm) : yes[arm * count + model]);
    }
    if (normal) {
      reweigh_normal(*this, log_weights, arm, expected, counts[arm]);
      continue;
    }
    reweigh(log_weights, [&](std::size_t model) {
      const double yes = std::max(log_yes[arm * count + model], least_log);
      const double no = std::max(log_no[arm * count + model], least_log);
      return counts[arm] * (expected * yes + (1 - expected) * no);
    });
  }
}

std::vector<double> Models::mean(std::span<const double> weights) const {
  std::vector<double> sums(arms);
  for (std::size_t model = 0; model < count; ++model) {
    const double weight = weights[model], *row = &values[model * arms];
    if (weight == 0) continue;
    for (std::size_t arm = 0; arm < arms; ++arm) sums[arm] += weight * row[arm];
  }
  return sums;
}

std::vector<double> Models::variance(std::span<const double> weights, std::span<const double> mean) const {
  std::vector<double> sums(arms);
  for (std::size_t model = 0; model < count; ++model) {
    const double weight = weights[model], *row = &values[model * arms];
    if (weight == 0) continue;
    for (std::size_t arm = 0; arm < arms; ++arm) sums[arm] += weight * (row[arm] - mean[arm]) * (row[arm] - mean[arm]);
  }
  return sums;
}

std::vector<double> weights_of(std::span<const double> log_weights) {
  std::vector<double> weights(log_weights.size());
  // Subnormal numbers are slow to multiply.
  std::ranges::transform(log_weights, weights.begin(), [](double log) { return log < -650 ? 0 : std::exp(log); });
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (double& weight : weights) weight /= total;
  return weights;
}

}  // namespace optant::beliefs
