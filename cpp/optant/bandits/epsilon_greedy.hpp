// Tries each arm once. Then, with chance epsilon, pulls an arm at random, and otherwise the greedy one.
#pragma once

#include "optant/bandits/index_policy.hpp"

namespace optant::bandits {

struct EpsilonGreedy {
  double epsilon;
};

template <class V>
class EpsilonGreedyPolicy : public IndexPolicy<Greedy, V> {
 public:
  using U = simd::WordsLike<V>;

  EpsilonGreedyPolicy(const EpsilonGreedy& rule, std::size_t arms)
      : IndexPolicy<Greedy, V>({}, arms), epsilon_(rule.epsilon) {}

  OPTANT_INLINE U choose(std::uint64_t step) {
    const U greedy = IndexPolicy<Greedy, V>::choose(step);
    if (step < this->arms()) return greedy;
    const U any = uniform_choice(this->uniform(), this->arms());
    return epsilon_choice(greedy, any, this->uniform(), epsilon_);
  }

 private:
  double epsilon_;
};

}  // namespace optant::bandits
