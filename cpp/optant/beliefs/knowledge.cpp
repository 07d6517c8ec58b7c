#include "optant/beliefs/knowledge.hpp"

#include <cmath>

namespace optant::beliefs {

namespace {

// V never falls, so between `low` and `high` V(m) / m is at most V(high) / (low + 1).
struct TrialSearch {
  Beta<double> belief;
  double rival;
  std::size_t best = 1;
  double best_rate = -INFINITY;

  double visit(std::size_t trials) {
    const double value = log_trials_value(belief, rival, trials), rate = value - std::log(trials);
    if (rate > best_rate) best = trials, best_rate = rate;
    return value;
  }

  void search_between(std::size_t low, std::size_t high, double value_at_high) {
    if (high - low < 2 || value_at_high - std::log(low + 1) <= best_rate) return;
    const std::size_t middle = (low + high) / 2;
    search_between(low, middle, visit(middle));
    search_between(middle, high, value_at_high);
  }
};

}  // namespace

// The number of successes is beta-binomial. Each of its chances follows from the one before.
double log_trials_value(const Beta<double>& belief, double rival, std::size_t trials) {
  const auto [alpha, beta] = belief;
  const double mean = belief.estimate(), m = static_cast<double>(trials);
  if (trials == 1) return std::log(one_trial_value(belief, mean, rival));
  double log_chance = 0, log_unit = -INFINITY, total = 0;
  for (double k = 0; k < m; ++k) log_chance += std::log((beta + k) / (alpha + beta + k));
  for (double k = 0; k <= m; ++k) {
    const double lead = (alpha + k) / (alpha + beta + m) - rival, gain = mean > rival ? -lead : lead;
    if (gain > 0) {
      if (log_chance > log_unit) total *= std::exp(log_unit - log_chance), log_unit = log_chance;
      total += gain * std::exp(log_chance - log_unit);
    }
    if (k < m) log_chance += std::log((m - k) * (alpha + k) / ((k + 1) * (beta + (m - k - 1))));
  }
  return log_unit + std::log(total);
}

std::size_t best_trials(const Beta<double>& belief, double rival, std::size_t most) {
  TrialSearch search{belief, rival};
  search.visit(1);
  search.search_between(1, most, search.visit(most));
  return search.best;
}

}  // namespace optant::beliefs
