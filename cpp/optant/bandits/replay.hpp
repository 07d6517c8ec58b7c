// A learning policy led through a log (Li, Chu, Langford and Wang, 2011). It learns from the rows in which it makes
// the logged choice, and every other row leaves no trace in it. After each `horizon` matches it starts afresh.
#pragma once

#include <span>
#include <vector>

#include "optant/bandits/strategy.hpp"
#include "optant/support/team.hpp"

namespace optant::bandits {

struct LoggedRows {
  std::span<const std::int64_t> arms;
  const double* rewards;
  const bool* eligible;    // whether a match may count
  const bool* available;   // (rows, arms), or null if all always are
  const double* contexts;  // for each row as in an `Offer`, or null
};

struct Replayed {
  std::vector<double> chances;             // (situations, arms)
  std::vector<std::int64_t> situation_of;  // by row
  std::vector<std::int64_t> matches;       // the rows learned from
};

Replayed replay(const Rule& rule, const Shape& shape, random::Key key, const LoggedRows& log, Team& team);

}  // namespace optant::bandits
