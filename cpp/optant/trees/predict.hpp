// A forest's answer for new rows: the mean, over its trees, of the curve in the leaf that each row reaches.
#pragma once

#include "optant/support/team.hpp"
#include "optant/trees/forest.hpp"

namespace optant::trees {

// leaves[row][tree] counts from the forest's first leaf.
void reach_leaves(const Forest& forest, Matrix<const Code> codes, Matrix<std::int64_t> leaves, Team& team);

void average_curves(const Forest& forest, Matrix<const Code> codes, Matrix<const double> curves, Matrix<double> means,
                    Team& team);

// The lowest point of a mean curve, and how much higher its two neighbours are (0 beyond an end).
struct Minimum {
  double position;
  double rise_before;
  double rise_after;
};

// Of points that are equal within rounding, the first is taken.
// Of equal ones, the nearest to the column `preferred` wins.
void minimise_curves(const Forest& forest, Matrix<const Code> codes, Matrix<const float> curves, std::size_t preferred,
                     std::span<Minimum> minima, Team& team);

}  // namespace optant::trees
