// Running a policy on a block of replications of a bandit problem.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "optant/bandits/ledger.hpp"
#include "optant/bandits/offers.hpp"
#include "optant/bandits/world.hpp"
#include "optant/support/team.hpp"

namespace optant::bandits {

struct Experiment {
  const Environment& environment;
  const OfferPlan& offers;
  std::uint64_t delay;                        // the choices that are made between a pull and the sight of its reward
  std::uint64_t batch;                        // rewards are shown only after a multiple of this many steps
  std::span<const std::int64_t> checkpoints;  // rising numbers of steps; the last is the horizon
  random::Key reward_key;
  random::Key offer_key;
  random::Key policy_key;
  std::uint64_t first;  // replication
  std::size_t count;
  std::size_t piece;  // if not 0, a strategy must play this many replications at once

  std::uint64_t horizon() const { return checkpoints.back(); }
  std::uint64_t most_pending() const { return std::min(delay + batch, horizon()); }
};

// Where to write each replication's results.
struct Outputs {
  double* total;  // (count), as are the next four
  double* regret;
  double* opportunity_cost;
  double* right_choices;
  double* best_reward;
  // The rest may be null.
  std::int64_t* pulls;  // (count, arms)
  std::int64_t* arms;   // (count, horizon), as is the next
  double* rewards;
  bool* available;   // (count, horizon, arms)
  double* contexts;  // (count, horizon, context_size)
};

inline std::size_t context_size(const Shape& shape) { return shape.features * (shape.per_arm ? 1 : shape.arms); }

// The most replications that a thread takes at a time. Each such chunk holds its own curves until the block ends.
std::size_t chunk_size(std::size_t arms, std::uint64_t horizon);

// Throws if the policy picks an arm that is not on offer.
Curves simulate(const Experiment& experiment, const Rule& rule, const Outputs& outputs, Team& team);

}  // namespace optant::bandits
