// Tries each arm once. Then, with chance epsilon, pulls an arm at random, and otherwise the greedy one.
#pragma once

#include "optant/bandits/index_policy.hpp"

namespace optant::bandits {

struct EpsilonGreedy {
  double epsilon;
};

template <class Settings, class V>
class EpsilonGreedyPolicy : public IndexPolicy<Greedy, V> {
 public:
  using U = simd::WordsLike<V>;

  EpsilonGreedyPolicy(const Settings& rule, const Shape& shape)
      : IndexPolicy<Greedy, V>({}, shape), epsilon_(rule.epsilon) {}

  OPTANT_INLINE U choose(const Turn<V>& turn) {
    const U greedy = IndexPolicy<Greedy, V>::choose(turn);
    if (turn.step < this->arms()) return greedy;
    const U any = uniform_choice(this->uniform(), this->arms());
    return epsilon_choice(greedy, any, this->uniform(), epsilon_);
  }

 private:
  double epsilon_;
};

}  // namespace optant::bandits
