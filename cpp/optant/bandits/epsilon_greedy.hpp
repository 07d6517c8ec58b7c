// Tries each arm once. Then, with chance epsilon, pulls an arm at random, and otherwise the greedy one.
#pragma once

#include <cmath>

#include "optant/bandits/index_policy.hpp"

namespace optant::bandits {

struct EpsilonGreedy {
  double epsilon;
};

class EpsilonGreedyPolicy : public IndexPolicy<Greedy> {
 public:
  EpsilonGreedyPolicy(const EpsilonGreedy& rule, std::size_t arms)
      : IndexPolicy({}, arms), epsilon_(rule.epsilon), arms_(arms) {}

  template <int W>
  OPTANT_INLINE std::size_t choose(std::uint64_t step) {
    if (step >= arms_ && generator().uniform() < epsilon_) return generator().below(arms_);
    return IndexPolicy::choose<W>(step);
  }

 private:
  double epsilon_;
  std::size_t arms_;
};

}  // namespace optant::bandits
