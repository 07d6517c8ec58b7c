// Arms whose mean reward is a context times a coefficient.
//
// Contexts, coefficients and noise depend only on the key, the replication and the step, so policies meet the same.
#pragma once

#include <memory>

#include "optant/bandits/restless.hpp"
#include "optant/bandits/sources.hpp"
#include "optant/bandits/world.hpp"

namespace optant::bandits {

// The independent streams under one key.
enum Purpose : std::uint64_t { for_contexts = 1, for_coefficients, for_noise };

struct LinearTruth {
  std::size_t arms;
  std::size_t features;
  bool per_arm;
  std::shared_ptr<const Source> coefficients;  // (features), or (arms, features) if `per_arm`
  std::shared_ptr<const Source> contexts;      // (arms, features), or (features) if `per_arm`
  bool bernoulli;                              // if so, means are cut to [0, 1], and a reward is 0 or 1
  double noise_sd;
  std::shared_ptr<const Restlessness> restlessness;  // moves the coefficients; null if they stay
};

std::shared_ptr<Environment> contextual(LinearTruth truth);

}  // namespace optant::bandits
