// Q-learning on a basis, against a frozen target.
//
// Q(s, a) is the sum over b and c of state feature b, decision feature c and weights[group of s][c][b]. A state's
// features are all the products of one entry from each of its factors, and are formed only when needed.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "optant/support/team.hpp"

namespace optant::dp::learners {

struct BasisLog {
  std::vector<std::size_t> sizes;  // of the state's factors; the last is a multiple of `lanes`
  std::size_t unpadded;            // the last size, without its padding of zeros
  std::size_t groups;
  std::size_t decision_features;
  std::size_t decisions;  // the candidates for the maximum, a multiple of `lanes`

  // By transition. Its record holds the next state's factors, the state's, and the decision's features if it has any.
  struct Header {
    std::int32_t slot;  // group * decision_features, plus the decision if each has its own weights
    std::int32_t next_group;
    std::int32_t next_mask;  // negative at the end of an episode
  };
  const Header* headers;
  std::span<const double> rewards;
  const double* records;

  const double* masks;       // [mask][decision]: 0, or -inf for one that is infeasible or unknown
  const double* candidates;  // [decision feature][decision]; null if each decision has its own weights

  std::size_t factor_width() const;
  std::size_t record_width() const { return 2 * factor_width() + (candidates ? decision_features : 0); }
  std::size_t state_features() const;
  std::size_t weight_count() const { return groups * decision_features * state_features(); }
};

// For each listed transition, weights += step features (target - Q). The target is reward + discount max Q(s', .)
// under `frozen`, which takes the weights after every `freeze` updates, counting `done` before this call.
void descend(const BasisLog& log, std::span<const std::int64_t> order, double discount, double step, std::size_t freeze,
             std::size_t done, double* weights, double* frozen, Team& team);

// Adds features times target over all transitions to `sums`. Returns the largest absolute value of a next state.
double project(const BasisLog& log, double discount, const double* frozen, double* sums, Team& team);

}  // namespace optant::dp::learners
