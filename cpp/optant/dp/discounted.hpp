// Discounted values with a proven bound, by modified policy iteration (Puterman 2005, sections 6.5 and 6.6).
//
// With d = Tv - v, the true values lie within Tv + discount / (1 - discount) * [min d, max d]. Only that backup runs in
// double precision. The sweeps in between merely propose the next v, so they run in single precision on d.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "optant/dp/model.hpp"
#include "optant/support/team.hpp"

namespace optant::dp {

struct Discounted {
  std::vector<double> values;
  std::vector<std::int32_t> choices;
  double error_bound;  // on every value, rounding included; above the tolerance only if rounding forbids better
};

// `held` is NaN where a decision is to be made, and elsewhere the state's fixed value.
// `can_end` says that rows may sum to less than 1. The tolerance is relative to max(1, the largest absolute value).
Discounted optimize(const Model& model, std::span<const double> held, bool can_end, double tolerance, Team& team);

// The values of the given choices under other rewards, one per state. A state with no choice is worth 0.
Discounted evaluate(const Model& model, std::span<const std::int32_t> choices, std::span<const double> rewards,
                    bool can_end, double tolerance, Team& team);

// The most that one backup can add in rounding error, relative to the largest magnitude involved.
double relative_rounding(const Model& model);

}  // namespace optant::dp
