// The policies that are optimal under their prior: Gittins's under a discount, and a table for two arms.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "optant/bandits/strategy.hpp"
#include "optant/beliefs/gittins.hpp"

namespace optant::bandits {

// `priors` holds the parts of one `WeighedPrior` for all arms, or of each arm's in turn.
std::shared_ptr<Rule> gittins(std::span<const double> priors, std::shared_ptr<beliefs::GittinsTable> table);

// `leanings` is (steps, first arm's pulls, its wins, second arm's wins), each axis `horizon` long. It is positive where
// the second arm is better, and 0 at a tie. Beyond the horizon the higher mean is pulled.
std::shared_ptr<Rule> two_armed_plan(std::span<const double> priors, std::span<const std::int8_t> leanings,
                                     std::size_t horizon);

}  // namespace optant::bandits
