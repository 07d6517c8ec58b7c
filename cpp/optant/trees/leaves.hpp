// The loss curve of each leaf: the weighted mean loss of its rows under each decision.
#pragma once

#include "optant/support/team.hpp"
#include "optant/trees/forest.hpp"

namespace optant::trees {

// Leaf l holds the rows from rows[first_row[l]] up to rows[first_row[l + 1]].
struct Members {
  std::span<const std::uint32_t> rows;
  std::span<const std::int64_t> first_row;
};

// Curves of doubles are the means themselves. Curves of floats are measured from their own minimum, which is taken
// off first: they keep the digits that choose the decision, whatever the offset and however large a penalty.
template <class T>
void fill_curves(Matrix<const double> losses, std::span<const double> weights, Members members, Matrix<T> curves,
                 Team& team);

}  // namespace optant::trees
