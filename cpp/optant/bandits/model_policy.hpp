// Policies whose belief is a table of models: a fixed one with changing weights, or one that is refitted to the data.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "optant/bandits/strategy.hpp"
#include "optant/beliefs/sampled.hpp"

namespace optant::bandits {

enum class ModelScore {
  gradient,
  online_gradient,
  improvement,
  kriging,
  interval,
  quantile,
  thompson,
  greedy,
  uniform
};

struct ModelScoring {
  ModelScore score;
  double setting;                 // the interval's z, or the factor of t in the quantile 1 - 1 / (factor t)
  std::size_t most_measurements;  // above 1, a gradient is the best per measurement of 1, 2, 4, ... measurements
};

// What a refitted belief is asked.
struct Question {
  std::uint64_t seed = 0;
  std::vector<std::uint64_t> arms;  // with `rewards`, all outcomes so far
  std::vector<double> rewards;
  std::vector<double> pending;       // by arm
  std::vector<double> measurements;  // the counts for which the knowledge gradient is wanted
  std::vector<std::size_t> choices;  // the arms on offer, over which it takes the best
};

struct Answer {
  beliefs::Models draws;              // equally likely; only their values count
  std::vector<double> log_gradients;  // (measurements, arms)
};

using Refit = std::function<Answer(const Question&)>;

std::shared_ptr<Rule> sampled_rule(beliefs::Models models, std::vector<double> log_weights, ModelScoring scoring);
// `refit` may be called from several threads at once.
std::shared_ptr<Rule> refitted_rule(Refit refit, std::size_t arms, ModelScoring scoring);

// Whether its strategies call a `Refit` while they choose.
bool refits(const Rule& rule);
// Whether its strategies throw, unchanged, at a reward that the arm cannot pay.
bool may_refuse_rewards(const Rule& rule);

}  // namespace optant::bandits
