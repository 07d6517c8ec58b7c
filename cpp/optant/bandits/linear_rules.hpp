// The policies for rewards that are linear in a context. theta and A are as in linear/ridge.hpp.
#pragma once

#include <memory>
#include <vector>

#include "optant/bandits/strategy.hpp"

namespace optant::bandits {

struct LinearSettings {
  // With a ridge of 0, `mean` stands in for the coefficients until A can be inverted.
  double ridge;
  std::vector<double> mean;  // (features)
  // Whether an arm with its own coefficients is pulled once before it is scored.
  bool tries_first;
  // LinUCB's alpha, or the standard deviation of the noise.
  double spread = 0;
  double epsilon = 0;
};

// The highest x' theta + spread sqrt(x' A^-1 x).
std::shared_ptr<Rule> linear_ucb(LinearSettings settings);
// The highest x' theta or, with chance epsilon, any arm.
std::shared_ptr<Rule> linear_greedy(LinearSettings settings);
// The highest x' beta, with beta drawn from N(theta, spread^2 A^-1).
std::shared_ptr<Rule> linear_thompson(LinearSettings settings);

}  // namespace optant::bandits
