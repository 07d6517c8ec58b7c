#include "optant/linear/factor.hpp"

#include <algorithm>

#include "optant/linear/subspace.hpp"

namespace optant::linear {

std::size_t Factor::rank() const {
  return std::count_if(pivots.begin(), pivots.begin() + features, [](double pivot) { return pivot > 0; });
}

void Factor::back_substitute(std::span<double> values) const {
  for (std::size_t index = values.size(); index-- > 0;) {
    if (pivots[index] == 0) continue;
    values[index] -= dot({row(index) + index + 1, row(index) + values.size()}, values.subspan(index + 1));
  }
}

std::vector<double> Factor::basic_solution() const {
  std::vector<double> solution(features);
  for (std::size_t index = 0; index < features; ++index) solution[index] = row(index)[features];
  back_substitute(solution);
  return solution;
}

std::vector<double> Factor::shortest_combination(std::size_t column) const {
  std::vector<double> combination(features);
  combination[column] = 1;
  back_substitute(std::span(combination).first(column + 1));
  return combination;
}

double Factor::gross_squares(std::span<const double> combination) const {
  double sum = 0;
  for (std::size_t index = 0; index < features; ++index) {
    sum += combination[index] * squares[index] * combination[index];
  }
  return sum;
}

bool Factor::is_noise(std::size_t column, double pivot) const {
  if (pivot < smallest_pivot || pivot <= squared_tolerance() * squares[column]) return true;
  // Noise is discarded, which changes the column for good: never by more than a millionth.
  if (!(pivot <= 1e-12 * squares[column])) return false;
  // A small column that is the difference of large ones carries their rounding error.
  return pivot <= squared_tolerance() * gross_squares(shortest_combination(column));
}

}  // namespace optant::linear
