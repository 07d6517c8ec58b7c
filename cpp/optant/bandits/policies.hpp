// Every policy's settings, and the class that plays each.
//
// A policy plays one replication at a time, with lanes across arms, and knows nothing of the simulator:
//
//   start(key, replication)   forgets everything
//   choose<W>(step)           the arm to pull at step 0, 1, ...
//   observe(arm, reward)
//   recommend<W>()            the arm that looks best
#pragma once

#include <variant>

#include "optant/bandits/epsilon_greedy.hpp"
#include "optant/bandits/index_policy.hpp"
#include "optant/bandits/thompson.hpp"
#include "optant/beliefs/beta.hpp"
#include "optant/beliefs/normal.hpp"

namespace optant::bandits {

using BetaThompson = Thompson<beliefs::Beta<double>>;
using NormalThompson = Thompson<beliefs::Normal<double>>;
using Rule = std::variant<Greedy, Ucb1, EpsilonGreedy, BetaThompson, NormalThompson>;

template <class IndexRule>
IndexPolicy<IndexRule> make_policy(const IndexRule& rule, std::size_t arms) {
  return {rule, arms};
}

inline EpsilonGreedyPolicy make_policy(const EpsilonGreedy& rule, std::size_t arms) { return {rule, arms}; }

template <class Belief>
ThompsonPolicy<Belief> make_policy(const Thompson<Belief>& rule, std::size_t arms) {
  return {rule, arms};
}

}  // namespace optant::bandits
