#include "optant/dp/factor.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>

namespace optant::dp {
namespace {

// A position this near a grid point is on it: rounding must not make a neighbour reachable.
constexpr double snap = 1e-9;

// Adds up the weights of one row by column.
class RowSums {
 public:
  explicit RowSums(std::size_t columns) : sums_(columns) {}

  void add(std::int32_t column, double weight) {
    if (!(weight > 0)) return;
    if (sums_[column] == 0) touched_.push_back(column);
    sums_[column] += weight;
  }

  void move_to(Factor& factor) {
    // Outcomes mostly arrive in order, one way or the other.
    if (!touched_.empty() && touched_.front() > touched_.back()) std::ranges::reverse(touched_);
    if (!std::ranges::is_sorted(touched_)) std::ranges::sort(touched_);
    for (const auto column : touched_) {
      factor.columns.push_back(column);
      factor.weights.push_back(sums_[column]);
      sums_[column] = 0;
    }
    factor.end_row();
    touched_.clear();
  }

 private:
  std::vector<double> sums_;
  std::vector<std::int32_t> touched_;
};

// Shares `weight` between the points on either side of the outcome, along this child's axis and the later ones.
inline void spread(std::span<const std::int64_t> sizes, const Outcomes& outcomes, std::size_t at, std::size_t child,
                   std::int64_t column, double weight, RowSums& sums) {
  const double raw = outcomes.positions[child][at];
  if (std::isnan(raw)) return;
  const double position = std::clamp(raw, 0.0, static_cast<double>(sizes[child] - 1));
  const auto below = static_cast<std::int64_t>(position + snap);
  const double fraction = position - static_cast<double>(below);
  const auto give = [&](std::int64_t point, double share) {
    const std::int64_t next = column * sizes[child] + point;
    if (child + 1 == sizes.size()) {
      sums.add(static_cast<std::int32_t>(next), share);
    } else {
      spread(sizes, outcomes, at, child + 1, next, share, sums);
    }
  };
  if (fraction < snap) return give(below, weight);
  give(below, weight * (1 - fraction));
  give(below + 1, weight * fraction);
}

void multiply_out(std::span<const FactorRows> groups, std::size_t point, std::int64_t column, double weight,
                  Factor& product) {
  if (groups.empty()) {
    product.columns.push_back(static_cast<std::int32_t>(column));
    product.weights.push_back(weight);
    return;
  }
  const Factor& factor = *groups.front().factor;
  const auto row = groups.front().rows[point];
  for (std::size_t entry = factor.starts[row]; entry < factor.starts[row + 1]; ++entry) {
    multiply_out(groups.subspan(1), point, column * factor.children + factor.columns[entry],
                 weight * factor.weights[entry], product);
  }
}

std::size_t grown(std::size_t children, std::int64_t size) {
  if (size < 1 || static_cast<std::size_t>(size) > std::numeric_limits<std::int32_t>::max() / children) {
    throw std::invalid_argument("a grid must have from 1 to 2^31 - 1 points");
  }
  return children * size;
}

}  // namespace

Factor::Factor(std::span<const std::int64_t> child_sizes, const Outcomes& outcomes) {
  for (const auto size : child_sizes) children = grown(children, size);
  RowSums sums(children);
  starts.reserve(outcomes.rows + 1);
  for (std::size_t row = 0; row < outcomes.rows; ++row) {
    const double* chances = outcomes.chances + (outcomes.shared_chances ? 0 : row * outcomes.cells);
    for (std::size_t cell = 0; cell < outcomes.cells; ++cell) {
      spread(child_sizes, outcomes, row * outcomes.cells + cell, 0, 0, chances[cell], sums);
    }
    sums.move_to(*this);
  }
}

Factor::Factor(std::span<const Factor* const> parts) {
  std::size_t entries = 0;
  for (const Factor* part : parts) entries += part->columns.size();
  columns.reserve(entries);
  weights.reserve(entries);
  for (const Factor* part : parts) {
    children = std::max(children, part->children);
    longest_row = std::max(longest_row, part->longest_row);
    widest_row = std::max(widest_row, part->widest_row);
    for (std::size_t row = 1; row <= part->rows(); ++row) starts.push_back(columns.size() + part->starts[row]);
    columns.insert(columns.end(), part->columns.begin(), part->columns.end());
    weights.insert(weights.end(), part->weights.begin(), part->weights.end());
  }
}

Factor::Factor(std::span<const FactorRows> groups) {
  for (const auto& group : groups) children = grown(children, group.factor->children);
  for (std::size_t point = 0; point < groups.front().rows.size(); ++point) {
    multiply_out(groups, point, 0, 1, *this);
    end_row();
  }
}

void Factor::end_row() {
  const std::size_t start = starts.back();
  starts.push_back(columns.size());
  if (columns.size() == start) return;
  longest_row = std::max(longest_row, columns.size() - start);
  widest_row = std::max<std::size_t>(widest_row, columns.back() - columns[start] + 1);
}

}  // namespace optant::dp
