// Each of several jointly normal scores' chance of being the highest, with ties shared.
#pragma once

#include <cstddef>
#include <vector>

#include "optant/support/random.hpp"

namespace optant::bandits {

// Score i is means[i] + loadings[i] . z, with z standard normal.
struct NormalScores {
  std::size_t factors;  // the length of z; 0 if the scores are independent, and `loadings` their standard deviations
  std::vector<double> means{};
  std::vector<double> loadings{};
};

// Independent scores get the quadrature of beliefs/highest.hpp. Others are exact if only two are in the running, and
// otherwise come from draws, with a standard error of at most 0.002. A score that can be the highest never gets 0.
std::vector<double> chances_of_highest(const NormalScores& scores, random::Key key);

}  // namespace optant::bandits
