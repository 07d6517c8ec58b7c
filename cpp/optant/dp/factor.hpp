// One group's share of the transition law: for each row of its parents, the chances of its children's grid points.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace optant::dp {

// The outcomes of a group's noise, for `rows` rows of `cells` cells each.
struct Outcomes {
  std::size_t rows;
  std::size_t cells;
  std::vector<const double*> positions;  // per child, (rows, cells): the next value, in fractional grid steps
  const double* chances;                 // (rows, cells), or (cells) if shared
  bool shared_chances;
};

using Offsets = std::span<const std::int64_t>;

class Factor;

// A factor, and the row of it that each of several points uses.
struct FactorRows {
  const Factor* factor;
  Offsets rows;
};

// Compressed sparse rows with ascending columns. A column is a flat index into the children's grid.
// Equal rows share one law: states and decisions that lead to the same post-decision state are averaged once.
class Factor {
 public:
  // Spreads each outcome over the grid points around it, multilinearly. Positions are clamped; NaN ones are dropped.
  Factor(std::span<const std::int64_t> child_sizes, const Outcomes& outcomes);

  // The rows of `parts`, one after another.
  explicit Factor(std::span<const Factor* const> parts);

  // The joint law of independent groups, with a row per point.
  explicit Factor(std::span<const FactorRows> groups);

  // These rows in order where `kept` holds, and empty ones elsewhere.
  Factor scattered(std::span<const bool> kept) const;

  std::size_t rows() const { return law_of.size(); }
  std::size_t laws() const { return starts.size() - 1; }
  double mean_length() const { return static_cast<double>(columns.size()) / std::max<std::size_t>(laws() - 1, 1); }

  std::size_t children = 1;
  std::size_t longest_row = 0;
  std::size_t widest_row = 0;  // from its first column to its last
  std::vector<std::int32_t> law_of;
  std::vector<std::size_t> starts{0, 0};  // by law; law 0 is empty
  std::vector<std::int32_t> columns;
  std::vector<double> weights;
};

}  // namespace optant::dp
