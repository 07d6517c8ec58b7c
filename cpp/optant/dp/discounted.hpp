// Values without a horizon, with a proven bound, by modified policy iteration (Puterman 2005, 6.5, 6.6 and 8.7).
//
// With d = Tv - v, discounted values lie within Tv + discount / (1 - discount) * [min d, max d]. With a discount of 1,
// every state's long-run average lies within [min d, max d] (Odoni 1969). Only that backup runs in double precision.
// The sweeps in between merely propose the next v, so they run in single precision on d.
#pragma once

#include <cstdint>
#include <span>

#include "optant/dp/iteration.hpp"

namespace optant::dp {

struct Stop {
  double tolerance;  // relative to max(1, the largest absolute value, or the gain)
  double budget;     // the work, in the units of `Costs`, that is not worth waiting for; it may be infinite
};

// `held` is NaN where a decision is to be made, and elsewhere the state's fixed value.
// `can_end` says that rows may sum to less than 1, which needs a discount below 1.
// With a discount of 1, the values are relative ones and the bound is on the gain.
Answer optimize(const Model& model, std::span<const double> held, bool can_end, Stop stop, Team& team);

// The values of the given choices under other rewards, one per state. A state with no choice is worth 0.
Answer evaluate(const Model& model, std::span<const std::int32_t> choices, std::span<const double> rewards,
                bool can_end, Stop stop, Team& team);

}  // namespace optant::dp
