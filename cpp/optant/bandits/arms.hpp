// Arms without contexts: with rewards that follow a law, or that a table fixes.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "optant/bandits/laws.hpp"
#include "optant/bandits/restless.hpp"
#include "optant/bandits/world.hpp"

namespace optant::bandits {

// A number for each replication and arm. One row serves all replications, and one column all arms.
struct ArmTable {
  std::size_t rows;
  std::size_t columns;
  std::vector<double> values;

  double at(std::size_t row, std::size_t arm) const {
    return values[(rows == 1 ? 0 : row) * columns + (columns == 1 ? 0 : arm)];
  }
};

struct Truth {
  laws::Law law;
  ArmTable means;                                    // with a column per arm
  ArmTable traits;                                   // what the law reads beside the mean, such as the noise's scale
  std::uint64_t first;                               // the replication in the tables' first row
  std::shared_ptr<const Restlessness> restlessness;  // null if the means stay
};

// The random bits of an arm's n-th reward are a pure function of (key, replication, arm, n):
// Philox starts a stream for each arm, which only the pulls of that arm advance.
std::shared_ptr<Environment> armed(Truth truth);

// `rewards` is (steps, arms), and `means` holds its columns' means. A gap is the reward of the arm on offer with the
// highest of those means, less the reward of the pulled arm.
std::shared_ptr<Environment> tabled(std::vector<double> rewards, std::vector<double> means);

}  // namespace optant::bandits
