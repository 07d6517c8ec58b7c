// Expected next values at states that need not lie on the grid.
#pragma once

#include <span>

#include "optant/dp/factor.hpp"
#include "optant/support/team.hpp"

namespace optant::dp {

// A group's rows, and where its children's axes lie in the values.
struct PlacedGroup {
  FactorRows chosen;
  Offsets sizes;
  Offsets strides;
};

// out[point] = E values(s'), for independent groups that between them cover the values' axes. NaN values propagate.
void look_ahead(const double* values, std::span<const PlacedGroup> groups, std::span<double> out, Team& team);

}  // namespace optant::dp
