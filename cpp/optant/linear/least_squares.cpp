#include "optant/linear/least_squares.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "optant/linear/rotation.hpp"

namespace optant::linear {
namespace {

// A row that outweighs the past by more than this is rescaled, so that no run of such pivots can overflow it.
constexpr double largest_leverage = 0x1p20;

// Weights fall at most a hundredfold between two rounds of tidying, unless one row does more.
std::uint64_t tidy_interval(double forgetting) {
  constexpr double longest = 1024;
  return forgetting < 1 ? std::clamp(std::log(0.01) / std::log(forgetting), 1.0, longest) : longest;
}

// Under forgetting, U stalls about an ulp for each remembered row short of its limit. A fading pivot would fit the
// error that this leaves in new rows, and blow the coefficients up. Returns the square of its relative size.
double squared_stall(double total_weight, double forgetting) {
  const bool pivots_fade = total_weight * (1 - forgetting) > 0.99;
  const double stall = pivots_fade ? epsilon * (256 + 2 * total_weight) : 0;
  return stall * stall;
}

// Applies the rotations of W consecutive rows of U to the columns from `first` to `last`, in whole vectors.
template <int W>
OPTANT_INLINE void rotate_columns(const std::array<Rotation<double>, W>& rotations, double* upper, std::size_t stride,
                                  double* incoming, std::size_t first, std::size_t last) {
  using Lanes = simd::Doubles<W>;
  for (std::size_t at = first; at <= last; at += W) {
    auto entries = simd::load<Lanes>(incoming + at);
#pragma GCC unroll 8
    for (int row = 0; row < W; ++row) {
      auto above = simd::load<Lanes>(upper + row * stride + at);
      rotations[row].apply(above, entries);
      simd::store(upper + row * stride + at, above);
    }
    simd::store(incoming + at, entries);
  }
}

// Subtracts rows of U from `row`, from `start` on. Returns the first column with an entry and no pivot.
std::size_t eliminate(const Factor& factor, double* row, std::size_t start) {
  return simd::dispatch([&factor, row, start]<int W>() OPTANT_KERNEL {
    using Lanes = simd::Doubles<W>;
    const std::size_t features = factor.features;
    for (std::size_t column = start; column < features; ++column) {
      const double entry = row[column];
      if (entry == 0) continue;
      if (factor.pivots[column] == 0) return column;
      const double* const upper = factor.row(column);
      for (std::size_t at = (column + 1) / W * W; at <= features; at += W) {
        simd::store(row + at, simd::load<Lanes>(row + at) - entry * simd::load<Lanes>(upper + at));
      }
    }
    return features;
  });
}

}  // namespace

LeastSquares::LeastSquares(std::size_t features, double forgetting, double ridge)
    : LeastSquares(State{Factor(features), ExactFit(features)}, forgetting) {
  if (ridge == 0) return;
  std::fill_n(state_.factor.pivots.begin(), features, std::max(ridge, smallest_pivot));
  state_.factor.squares = state_.factor.pivots;
  recount_rank();
}

LeastSquares::LeastSquares(State state, double forgetting)
    : state_(std::move(state)),
      forgetting_(forgetting),
      tidy_interval_(tidy_interval(forgetting)),
      rows_until_tidy_(tidy_interval_ - state_.rows % tidy_interval_),
      incoming_(state_.factor.stride),
      scratch_(state_.factor.stride) {
  recount_rank();
}

std::optional<double> LeastSquares::update(const double* x, double y, const Checkpoint& checkpoint) {
  if (!begin_row(x, y)) return std::nullopt;
  const Factor& factor = state_.factor;
  const std::span row(x, factor.features);

  // The rotations leave the error behind, unless the row brings a surprise.
  std::optional<double> error;
  if (!full_rank_ && !(error = error_within_span(0))) {
    state_.spanning.refresh(factor);
    error = y - state_.spanning.predict(row);
  }
  for (auto column = next_surprise(0); column < factor.features; column = next_surprise(column + 1)) {
    if (!error) error = error_within_span(column);
    const bool raises_rank = factor.pivots[column] == 0;
    rotate_surprise(column);
    if (raises_rank) {
      state_.spanning.add(row, y);
      recount_rank();
    }
  }
  const double residual = finish_row();

  ++state_.rows;
  if (--rows_until_tidy_ == 0) tidy(checkpoint);
  return error.value_or(residual);
}

bool LeastSquares::begin_row(const double* x, double y) {
  Factor& factor = state_.factor;
  const std::size_t features = factor.features;
  const double forgetting = forgetting_;
  double* const incoming = incoming_.data();
  double* const pivots = factor.pivots.data();
  double* const squares = factor.squares.data();

  // The compiler vectorises these loops. Sizes order like their bits, with NaN above all, and only integers reduce.
  const auto headroom = [](double value) {
    return std::bit_cast<std::int64_t>(largest_value) - std::bit_cast<std::int64_t>(std::abs(value));
  };
  std::int64_t signs = headroom(y);
  for (std::size_t column = 0; column < features; ++column) {
    signs |= headroom(x[column]);
    incoming[column] = x[column];
  }
  if (signs < 0) return false;
  incoming[features] = y;
  inverse_weight_ = 1;

  for (std::size_t column = 0; column <= features; ++column) {
    pivots[column] *= forgetting;
    squares[column] = forgetting * squares[column] + incoming[column] * incoming[column];
  }
  factor.total_weight = forgetting * factor.total_weight + 1;
  return true;
}

// The hot loop. Rotates the row in from `start` on, and returns the first column that needs more care.
std::size_t LeastSquares::rotate_ordinary(std::size_t start) {
  return simd::dispatch([this, start]<int W>() OPTANT_KERNEL {
    Factor& factor = state_.factor;
    // Vector stores may alias anything, so members would be reloaded after each.
    const std::size_t features = factor.features, stride = factor.stride;
    const double* const squares = factor.squares.data();
    double* const pivots = factor.pivots.data();
    double* const all_upper = factor.upper.data();
    double* const incoming = incoming_.data();
    const double tolerance = factor.squared_tolerance();
    const double stall = squared_stall(factor.total_weight, forgetting_);
    RowWeight<double> weight{inverse_weight_};

    // A block of W pivots is worked out in scalars, then crosses the later columns in one pass.
    std::size_t stop = features;
    for (std::size_t first = start / W * W; first < stop; first += W) {
      double* const upper = all_upper + first * stride;
      std::array<double, W> entries;
      std::array<Rotation<double>, W> rotations;
      bool rotated = false;
#pragma GCC unroll 8
      for (int at = 0; at < W; ++at) entries[at] = incoming[first + at];
#pragma GCC unroll 8
      for (int at = 0; at < W; ++at) {
        const std::size_t column = first + at;
        const double square = entries[at] * entries[at];
        incoming[column] = entries[at];
        rotations[at] = {.entry = 0, .keep = 1, .take = 0};
        if (column < start || column >= stop) continue;
        if (square >= largest_leverage * pivots[column]) [[unlikely]] {
          if (pivots[column] > 0 || square * weight.value > tolerance * squares[column]) stop = column;
          continue;
        }
        if (square <= stall * squares[column] * (weight.inverse - 1)) continue;
        rotations[at] = weight.rotate_into(pivots[column], entries[at]);
        rotated = true;
#pragma GCC unroll 8
        for (int later = at + 1; later < W; ++later)
          rotations[at].apply(upper[at * stride + first + later], entries[later]);
      }
      if (rotated) rotate_columns<W>(rotations, upper, stride, incoming, first + W, features);
    }
    inverse_weight_ = weight.inverse;
    return stop;
  });
}

// Rotates the row in up to the next column where it holds something new, or far outweighs the past.
std::size_t LeastSquares::next_surprise(std::size_t column) {
  const Factor& factor = state_.factor;
  for (; (column = rotate_ordinary(column)) < factor.features; ++column) {
    const double entry = incoming_[column];
    if (factor.pivots[column] > 0 || !factor.is_noise(column, entry * entry / inverse_weight_)) break;
  }
  return column;
}

// The same rotation for a pivot that is zero or tiny, with the row's weight moved into its entries.
void LeastSquares::rotate_surprise(std::size_t column) {
  Factor& factor = state_.factor;
  const double entry = incoming_[column];
  const double old_pivot = factor.pivots[column];
  const double pivot = factor.pivots[column] += entry * entry / inverse_weight_;
  const double keep = old_pivot / pivot, take = entry / inverse_weight_ / pivot;
  // A weight of a half rather than 1 keeps the mark of a row with leverage, which the test for a stall reads.
  const double scale = std::sqrt(2 * old_pivot / inverse_weight_) / std::sqrt(pivot);
  inverse_weight_ = 2;

  double* const upper = factor.row(column);
  for (std::size_t later = column + 1; later <= factor.features; ++later) {
    const double above = upper[later];
    upper[later] = keep * above + take * incoming_[later];
    incoming_[later] = scale * incoming_[later] - scale * entry * above;
  }
}

// Adds what is left of y to the sum of squared residuals, and returns it.
double LeastSquares::finish_row() {
  const double residual = incoming_[state_.factor.features];
  state_.factor.pivots[state_.factor.features] += residual * residual / inverse_weight_;
  return residual;
}

// Eliminates a copy of the row from `start` on, and changes nothing. Returns nothing if the row raises the rank.
std::optional<double> LeastSquares::error_within_span(std::size_t start) {
  const Factor& factor = state_.factor;
  scratch_ = incoming_;
  for (auto column = start; (column = eliminate(factor, scratch_.data(), column)) < factor.features; ++column) {
    if (!factor.is_noise(column, scratch_[column] * scratch_[column])) return std::nullopt;
  }
  return scratch_[factor.features];
}

void LeastSquares::recount_rank() {
  full_rank_ = state_.factor.rank() == state_.factor.features;
  if (full_rank_) state_.spanning = ExactFit(state_.factor.features);
}

}  // namespace optant::linear
