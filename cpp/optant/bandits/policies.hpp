// Every policy's settings, and the class that plays each.
//
// A policy is a template over V: SIMD lanes with a replication in each, or a double for one alone. A replication
// makes the same choices either way. Policies know nothing of the simulator:
//
//   start(key, replication)   forgets everything
//   choose(step)              the arm to pull at step 0, 1, ...
//   observe(arm, reward)
//   recommend()               the arm that looks best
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

template <class Settings, class V>
struct PolicyFor {
  using Type = IndexPolicy<Settings, V>;
};

template <class V>
struct PolicyFor<EpsilonGreedy, V> {
  using Type = EpsilonGreedyPolicy<V>;
};

template <class Belief, class V>
struct PolicyFor<Thompson<Belief>, V> {
  using Type = ThompsonPolicy<Belief, V>;
};

}  // namespace optant::bandits
