// Features as one-byte codes.
#pragma once

#include "optant/support/team.hpp"
#include "optant/trees/forest.hpp"

namespace optant::trees {

// Each feature has this many ascending edges, padded with infinity. The last is always padding.
inline constexpr int edge_count = code_count - 1;

// A value's code is the number of its feature's edges below it.
void bin_features(Matrix<const double> features, Matrix<const double> edges, Matrix<Code> codes, Team& team);

}  // namespace optant::trees
