#include "optant/linear/solution.hpp"

#include <cmath>
#include <optional>

namespace optant::linear {
namespace {

// A column of zeros is left out: every solution here already gives it nothing.
bool is_dependent(const Factor& factor, std::size_t column) {
  return factor.pivots[column] == 0 && factor.squares[column] > 0;
}

Subspace null_space(const Factor& factor, const Checkpoint& checkpoint) {
  Subspace space;
  for (std::size_t column = 0; column < factor.features; ++column) {
    if (!is_dependent(factor, column)) continue;
    checkpoint();
    auto combination = factor.shortest_combination(column);
    // Rounding error on a column in tiny units would pass for a part in the dependence, and skew the least norm.
    const double noise = factor.squared_tolerance() * factor.gross_squares(combination);
    for (std::size_t other = 0; other < column; ++other) {
      if (combination[other] * factor.squares[other] * combination[other] < noise) combination[other] = 0;
    }
    space.extend(combination);
  }
  return space;
}

// The basic solution, projected onto the span of the rows. Returns nothing if that cancels five digits or more, as
// it does when the columns that happen to have pivots are nearly collinear.
template <class Project>
std::optional<std::vector<double>> projected_solution(const Factor& factor, Project project) {
  auto solution = factor.basic_solution();
  const double before = factor.gross_squares(solution);
  project(solution);
  if (std::isfinite(before) && before <= 1e10 * factor.gross_squares(solution)) return solution;
  return std::nullopt;
}

}  // namespace

ExactFit::ExactFit(const Factor& factor, const Checkpoint& checkpoint) : ExactFit(factor.features) {
  for (std::size_t index = 0; index < factor.features; ++index) {
    if (factor.pivots[index] == 0) continue;
    checkpoint();
    std::vector<double> x(factor.row(index), factor.row(index) + factor.features);
    x[index] = 1;
    add(x, factor.row(index)[factor.features]);
  }
}

double ExactFit::predict(std::span<const double> x) const { return dot(x, coef); }

void ExactFit::add(std::span<const double> x, double y) {
  const auto direction = rows.extend(x);
  const double reach = dot(direction, x);
  if (reach == 0) return;
  const double step = (y - predict(x)) / reach;
  for (std::size_t column = 0; column < coef.size(); ++column) coef[column] += step * direction[column];
}

void ExactFit::refresh(const Factor& factor) {
  if (auto solution = projected_solution(factor, [&](auto& basic) { rows.keep_in(basic); })) coef = *solution;
}

std::vector<double> minimum_norm_solution(const Factor& factor, const Checkpoint& checkpoint) {
  std::size_t dependent = 0;
  for (std::size_t column = 0; column < factor.features; ++column) dependent += is_dependent(factor, column);
  if (dependent == 0) return factor.basic_solution();
  // The null space copes better with columns in very different units, so it is used unless it is much the larger.
  if (dependent <= factor.rank() + 16) {
    const Subspace null = null_space(factor, checkpoint);
    if (auto solution = projected_solution(factor, [&](auto& basic) { null.remove_from(basic); })) return *solution;
  }
  return ExactFit(factor, checkpoint).coef;
}

std::vector<double> inverse_root(const Factor& factor, const Checkpoint& checkpoint) {
  const Subspace null = null_space(factor, checkpoint);
  std::vector<double> root;
  for (std::size_t column = 0; column < factor.features; ++column) {
    if (factor.pivots[column] == 0) continue;
    checkpoint();
    auto combination = factor.shortest_combination(column);
    null.remove_from(combination);
    const double length = std::sqrt(factor.pivots[column]);
    for (const double weight : combination) root.push_back(weight / length);
  }
  return root;
}

}  // namespace optant::linear
