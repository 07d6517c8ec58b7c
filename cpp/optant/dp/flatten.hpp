// The factors multiplied out: a sparse matrix with a row per state and decision.
#pragma once

#include <cstdint>
#include <span>

#include "optant/dp/model.hpp"
#include "optant/support/team.hpp"

namespace optant::dp {

// A group's factor, the row of it for each pair (state, decision), and what each of its columns adds to a next state.
struct FlatGroup {
  const Factor* factor;
  PairIndex rows;
  Offsets places;
};

// Where each pair's row starts, and one more entry for the end. Pairs that are not `kept` have empty rows.
void count_entries(std::span<const FlatGroup> groups, std::span<const bool> kept, std::span<std::int64_t> starts);

// Fills those rows. Columns ascend if the groups' axes do not interleave.
void fill_entries(std::span<const FlatGroup> groups, std::span<const std::int64_t> starts, std::int32_t* columns,
                  double* chances, Team& team);

}  // namespace optant::dp
