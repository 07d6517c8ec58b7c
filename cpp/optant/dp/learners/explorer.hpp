// Choosing among the decisions of one state by a rule of the bandits.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <vector>

#include "optant/bandits/exploration.hpp"
#include "optant/bandits/ranking.hpp"
#include "optant/beliefs/normal.hpp"

namespace optant::dp::learners {

// The value of a pair that was never tried.
inline constexpr double unknown = bandits::lowest_score;

struct Exploration {
  enum class Rule { greedy, uniform, epsilon_greedy, softmax, ucb, posterior };

  Rule rule;
  std::optional<double> setting;  // without one, the rule is scaled by the spread of the state's values
};

class Explorer {
 public:
  using Rule = Exploration::Rule;

  // A learner first tries each decision of a state once, whatever its rule.
  Explorer(const Exploration& exploration, std::size_t decisions, bool learning)
      : exploration_(exploration),
        untried_first_(learning || exploration.rule == Rule::ucb || exploration.rule == Rule::posterior),
        allowed_(decisions),
        untried_(decisions),
        known_(decisions),
        ranking_(decisions) {}

  std::size_t choose(const double* values, const double* visits, const bool* feasible, random::Generator<>& luck) {
    std::size_t allowed = 0, untried = 0, known = 0;
    for (std::size_t decision = 0; decision < allowed_.size(); ++decision) {
      allowed_[allowed] = untried_[untried] = known_[known] = decision;
      allowed += feasible[decision];
      untried += feasible[decision] & (visits[decision] == 0);
      known += feasible[decision] & (values[decision] != unknown);
    }
    if (allowed == 0) throw std::invalid_argument("a state has no feasible decision");
    if (untried_first_ && untried > 0) return untried_[bandits::uniform_choice(luck.uniform(), untried)];
    const std::size_t any = allowed_[bandits::uniform_choice(luck.uniform(), allowed)];
    if (known == 0) return any;

    const auto best = [&](auto score) {
      return known_[ranking_.best(known, luck.uniform(), [&](std::size_t at) { return score(known_[at]); }).arm];
    };
    const auto value = [&](std::size_t decision) { return values[decision]; };
    const auto& setting = exploration_.setting;
    switch (exploration_.rule) {
      case Rule::uniform:
        return any;
      case Rule::greedy:
        return best(value);
      case Rule::epsilon_greedy: {
        const std::size_t greedy = best(value);
        return bandits::epsilon_choice(greedy, any, luck.uniform(), setting.value());
      }
      case Rule::softmax: {
        const Range range = range_of(values, known);
        const double beta = setting.value_or(3 / range.spread);
        return best(
            [&](std::size_t at) { return bandits::softmax_score(values[at] - range.top, beta, luck.uniform()); });
      }
      case Rule::ucb: {
        double total = 0;
        for (std::size_t at = 0; at < known; ++at) total += visits[known_[at]];
        const double level = (setting ? *setting : 2 * range_of(values, known).spread) * std::sqrt(std::log1p(total));
        return best([&](std::size_t at) {
          return bandits::index_score(values[at], bandits::confidence_width(visits[at]), level);
        });
      }
      case Rule::posterior: {
        using Belief = beliefs::Normal<double>;
        const double noise_sd = setting ? *setting : 3 * range_of(values, known).spread;
        return best([&](std::size_t at) {
          return Belief{visits[at], visits[at] * values[at], noise_sd}.draw(Belief::Luck::from(luck));
        });
      }
    }
    return any;
  }

 private:
  struct Range {
    double top;
    double spread;  // above 0, and large enough to survive rounding beside the values
  };

  Range range_of(const double* values, std::size_t known) const {
    double low = values[known_[0]], high = low;
    for (std::size_t at = 1; at < known; ++at) {
      low = std::min(low, values[known_[at]]);
      high = std::max(high, values[known_[at]]);
    }
    return {high, std::max({high - low, 1e-9 * std::abs(high), 1e-200})};
  }

  Exploration exploration_;
  bool untried_first_;
  std::vector<std::size_t> allowed_, untried_, known_;
  bandits::Ranking<double> ranking_;
};

}  // namespace optant::dp::learners
