// Policies over a joint normal belief. `normal_rule` in python/optant/bandits/joint.py lists the scores.
#pragma once

#include <memory>
#include <optional>

#include "optant/bandits/strategy.hpp"
#include "optant/beliefs/posterior.hpp"

namespace optant::bandits {

struct JointScore {
  enum class Kind {
    knowledge_gradient,
    expected_improvement,
    kriging,
    interval,
    thompson,
    bayes_ucb,
    greedy,
    uniform,
    ucb,
    ucb_e,
    ucb_v
  };

  Kind kind;
  bool online, repeated;
  double z;
  double rarity;  // Bayes-UCB leaves the chance 1 / (t rarity) above its quantile
  bool each_first;
  double c, linear;
  std::optional<double> scale;
};

// A row for each replication from `first` on, or one that serves all.
struct PriorRows {
  const double* numbers;
  std::size_t rows, width;
};

struct JointPriors {
  PriorRows means, covariances, noises;
  bool diagonal;
  std::uint64_t first;
  std::size_t room;                   // the bytes that a thread may fill with beliefs
  std::shared_ptr<const void> owner;  // of the numbers

  beliefs::JointPrior of(std::uint64_t replication) const;
};

std::shared_ptr<Rule> joint_rule(JointPriors priors, JointScore score);

}  // namespace optant::bandits
