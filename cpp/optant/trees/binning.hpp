// Features as one-byte codes.
#pragma once

#include <cmath>

#include "optant/support/team.hpp"
#include "optant/trees/forest.hpp"

namespace optant::trees {

// Each feature has this many ascending edges, padded with infinity. The last is always padding.
inline constexpr int edge_count = code_count - 1;

// The number of edges below `value`, by a bisection without branches.
inline Code code_of(double value, const double* edges) {
  std::size_t below = 0;
  for (std::size_t step = code_count / 2; step > 0; step /= 2) below += step * (edges[below + step - 1] < value);
  return std::isnan(value) ? missing : static_cast<Code>(below);
}

void bin_features(Matrix<const double> features, Matrix<const double> edges, Matrix<Code> codes, Team& team);

}  // namespace optant::trees
