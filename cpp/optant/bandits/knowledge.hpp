// Policies over independent beliefs whose scores set each arm against the best of the others.
#pragma once

#include <memory>
#include <span>

#include "optant/bandits/strategy.hpp"

namespace optant::bandits {

struct Valuation {
  enum class Score { knowledge_gradient, expected_improvement, kriging };

  Score score;
  bool online;    // the mean, plus the knowledge gradient for each choice that is left
  bool repeated;  // the best value per measurement
};

// `priors` lists the parts of one belief, or of one for each arm.
std::shared_ptr<Rule> normal_knowledge(std::span<const double> priors, Valuation valuation);
std::shared_ptr<Rule> beta_knowledge(std::span<const double> priors, bool online, bool repeated);

}  // namespace optant::bandits
