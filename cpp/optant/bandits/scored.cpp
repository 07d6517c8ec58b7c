#include "optant/bandits/scored.hpp"

#include <stdexcept>

#include "optant/bandits/scored_rules.hpp"

namespace optant::bandits {

std::shared_ptr<Rule> ucb_v(double exploration, double scale) {
  return rule_of<ScoredPolicy>(UcbV{{}, exploration, scale});
}

std::shared_ptr<Rule> kl_ucb(std::string_view family, double c, double scale) {
  using enum KlUcb::Family;
  const auto named = family == "poisson" ? poisson : family == "exponential" ? exponential : bernoulli;
  return rule_of<ScoredPolicy>(KlUcb{{}, named, c, scale});
}

std::shared_ptr<Rule> discounted_ucb(double c, double discount) {
  return rule_of<ScoredPolicy>(DiscountedUcb{{c}, discount});
}

std::shared_ptr<Rule> sliding_window_ucb(double c, std::uint64_t window) {
  if (window == 0) throw std::invalid_argument("a window must hold a reward");
  return rule_of<ScoredPolicy>(SlidingWindowUcb{{c}, window});
}

}  // namespace optant::bandits
