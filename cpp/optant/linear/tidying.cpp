// The upkeep of a least-squares model whose old rows fade, done at fixed counts of rows.
#include <algorithm>
#include <cmath>
#include <utility>

#include "optant/linear/least_squares.hpp"

namespace optant::linear {

void LeastSquares::tidy(const Checkpoint& checkpoint) {
  rows_until_tidy_ = tidy_interval_;
  if (forgetting_ < 1) avoid_denormals();
  bool dropped = false;
  for (std::size_t column = 0; column < state_.factor.features; ++column) {
    checkpoint();
    const double pivot = state_.factor.pivots[column];
    if (pivot == 0 || !state_.factor.is_noise(column, pivot)) continue;
    drop_pivot(column);
    dropped = true;
  }
  if (!dropped) return;
  state_.spanning = ExactFit(state_.factor, checkpoint);
  recount_rank();
}

// Makes a column dependent. What its row of U knew about the later columns is added back, as a row of its own.
void LeastSquares::drop_pivot(std::size_t column) {
  Factor& factor = state_.factor;
  const double length = std::sqrt(std::exchange(factor.pivots[column], 0));
  for (std::size_t at = 0; at <= factor.features; ++at)
    incoming_[at] = length * std::exchange(factor.row(column)[at], 0);
  inverse_weight_ = 1;
  while ((column = next_surprise(column + 1)) < factor.features) rotate_surprise(column);
  finish_row();
}

// A column that stays at zero keeps its coefficient, at a weight that stops falling and that any new row outweighs.
void LeastSquares::avoid_denormals() {
  Factor& factor = state_.factor;
  for (std::size_t column = 0; column <= factor.features; ++column) {
    if (factor.pivots[column] > 0) factor.pivots[column] = std::max(factor.pivots[column], smallest_pivot);
    if (factor.squares[column] > 0) factor.squares[column] = std::max(factor.squares[column], smallest_pivot);
  }
  for (std::size_t index = 0; index < factor.features; ++index) {
    for (std::size_t column = index + 1; column <= factor.features; ++column) {
      double& above = factor.row(index)[column];
      if (above == 0 || std::abs(above) > 1 / largest_value) continue;
      // A tiny entry may only reflect the columns' units.
      const double length = std::abs(above) * std::sqrt(factor.pivots[index]);
      if (length < epsilon * epsilon * std::sqrt(factor.squares[column])) above = 0;
    }
  }
}

}  // namespace optant::linear
