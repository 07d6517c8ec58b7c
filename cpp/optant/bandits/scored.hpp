// The rules of scored_rules.hpp, ready to play.
#pragma once

#include <memory>
#include <string_view>

#include "optant/bandits/strategy.hpp"

namespace optant::bandits {

std::shared_ptr<Rule> ucb_v(double exploration, double scale);
std::shared_ptr<Rule> kl_ucb(std::string_view family, double c, double scale);
std::shared_ptr<Rule> discounted_ucb(double c, double discount);
std::shared_ptr<Rule> sliding_window_ucb(double c, std::uint64_t window);

}  // namespace optant::bandits
