// Policies that score an arm by an upper end of its belief.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "optant/bandits/strategy.hpp"

namespace optant::bandits {

// With `z`, interval estimation: the mean + z standard deviations. Without, Bayes-UCB: the quantile at 1 - 1 / t.
// `parts` holds those of one prior for all arms, or of each arm's in turn.
std::shared_ptr<Rule> credible_bound(std::string_view family, std::span<const double> parts, std::optional<double> z);

}  // namespace optant::bandits
