// Running a policy on a block of replications of a bandit problem.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "optant/bandits/moments.hpp"
#include "optant/bandits/world.hpp"
#include "optant/support/team.hpp"

namespace optant::bandits {

struct Experiment {
  const Environment& environment;
  std::span<const std::int64_t> checkpoints;  // rising numbers of steps; the last is the horizon
  random::Key reward_key;
  random::Key policy_key;
  std::uint64_t first;  // replication
  std::size_t count;

  std::uint64_t horizon() const { return checkpoints.back(); }
};

// Where to write each replication's results.
struct Outputs {
  double* total;  // (count), as are the next two
  double* regret;
  double* opportunity_cost;
  std::int64_t* arms;  // (count, horizon) or null, as is the next
  double* rewards;
};

// The running totals at the checkpoints.
struct Curves {
  CurveMoments total;
  CurveMoments regret;
};

// The most replications that a thread takes at a time. Each such chunk holds its own curves until the block ends.
std::size_t chunk_size(std::size_t arms, std::uint64_t horizon);

Curves simulate(const Experiment& experiment, const Rule& rule, const Outputs& outputs, Team& team);

}  // namespace optant::bandits
