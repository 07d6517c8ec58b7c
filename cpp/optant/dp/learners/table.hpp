// Q-learning on a table: Q(s, a) += step (reward + discount max Q(s', .) - Q(s, a)).
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "optant/dp/learners/explorer.hpp"
#include "optant/support/team.hpp"

namespace optant::dp::learners {

// A row of `decisions` values for each state, and a last row of zeros for the end of an episode.
struct Table {
  double* values;
  std::size_t states;
  std::size_t decisions;

  double* row(std::size_t state) const { return values + state * decisions; }
};

struct Transitions {
  std::span<const std::int32_t> states;
  std::span<const std::int32_t> decisions;
  std::span<const std::int32_t> successors;
  std::span<const double> rewards;
};

// Updates on each transition in turn, `passes` times over. Their pairs, and a pair of each successor, must be known.
void replay(const Table& table, const Transitions& log, double discount, double step, std::size_t passes, Team& team);

// Learning from transitions as they happen. An unknown value counts as 0, the algorithm's start, until it is updated.
struct Learner {
  Table table;
  double* visits;  // counted when a decision is chosen, so that episodes run side by side spread out
  double discount;
  std::optional<double> step;  // without one, visits^(-5/8)

  void update(std::size_t state, std::size_t decision, double reward, std::size_t successor) const;
};

// An MDP to draw from. Its pair s * decisions + a leads to the entries from starts[pair] to starts[pair + 1].
struct Simulator {
  std::size_t states;
  std::span<const std::int64_t> starts;
  std::span<const std::int32_t> successors;
  std::span<const double> chances;
  std::span<const double> rewards;        // -inf for a forbidden pair
  std::span<const bool> ends;             // the states that end an episode
  std::span<const double> finals;         // paid on ending
  std::span<const std::int32_t> origins;  // of each episode

  std::size_t length;  // of an episode, at most
  bool timed;          // whether that is a horizon, with its own rows of the table for each step
};

struct Journal {
  std::vector<std::int32_t> states, decisions, successors;
  std::vector<double> rewards;
};

// Runs the episodes. Their transitions are added to the journal, if there is one.
void explore(const Learner& learner, const Simulator& simulator, const Exploration& exploration, random::Key key,
             Journal* journal, Team& team);

}  // namespace optant::dp::learners
