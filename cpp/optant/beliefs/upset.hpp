// The chance that one belief's draw beats that of a belief well ahead of it, however small that chance is.
//
// An upset happens near the point where the product of the two densities peaks, so Laplace's method serves.
// Below a chance of 1% it is right to 0.3% for normal beliefs, and the others come nearer as they narrow.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

#include "optant/beliefs/density.hpp"

namespace optant::beliefs {

// The logarithm of the chance, or of 1/2 if `leader` is not ahead.
template <class Density>
double log_upset(const Density& rival, const Density& leader) {
  constexpr double even = -std::numbers::ln2;
  double low = rival.centre, high = leader.centre;
  if (!(low < high)) return even;
  const double ratio = leader.width / rival.width, narrowest = std::min(leader.width, rival.width);
  double x = low + (high - low) / (1 + ratio * ratio);
  Height under, over;
  for (int round = 0; round < 60; ++round) {
    const auto point = Density::point(x);
    under = rival.at(point);
    over = leader.at(point);
    const double slope = under.slope + over.slope, step = slope / (under.bend + over.bend);
    if (std::abs(step) < 0.03 * narrowest) break;
    (slope > 0 ? low : high) = x;
    x = low < x + step && x + step < high ? x + step : (low + high) / 2;
  }
  // The gap between the draws falls off at this rate, and Sampford's bound on Mills' ratio allows for its bend.
  const double bend = under.bend + over.bend, rate = std::max(-under.slope, 0.0);
  const double gap_bend = std::max(under.bend * (over.bend / bend), 0.0);
  const double reach = 4 / (3 * rate + std::sqrt(rate * rate + 8 * gap_bend));
  const double log = under.log + over.log + std::log(reach * std::sqrt(2 * std::numbers::pi / bend));
  return log < even ? log : even;
}

}  // namespace optant::beliefs
