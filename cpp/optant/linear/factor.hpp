// The triangular factor of a weighted least-squares problem: [X y]' W [X y] = U' D U, with U unit upper triangular.
//
// A column that depends on those before it has a pivot of zero and an empty row of U, so the rank is always known.
#pragma once

#include <cstddef>
#include <functional>
#include <limits>
#include <span>
#include <vector>

#include "optant/support/cache_aligned.hpp"
#include "optant/support/simd.hpp"

namespace optant::linear {

// Called often during work that grows with the cube of the features. It cancels by throwing.
using Checkpoint = std::function<void()>;

inline constexpr double epsilon = std::numeric_limits<double>::epsilon();

// Pivots are sums of squares: these limits keep them, and their ratios' roots, far from overflow and denormals.
inline constexpr double largest_value = 1e100;
inline constexpr double smallest_pivot = 1e-250;

struct Factor {
  explicit Factor(std::size_t features)
      : features(features),
        stride((features / simd::max_width + 1) * simd::max_width),
        upper(features * stride),
        pivots(stride),
        squares(stride) {}

  double* row(std::size_t index) { return upper.data() + index * stride; }
  const double* row(std::size_t index) const { return upper.data() + index * stride; }

  std::size_t rank() const;

  // The square of the relative size below which a part of a column is rounding error, which grows with the rows.
  double squared_tolerance() const { return epsilon * epsilon * (0x1p20 + 4 * total_weight); }

  // Replaces `values` by the solution of the leading block of U, of their size.
  void back_substitute(std::span<double> values) const;

  // A least-squares solution: the one that gives each dependent column a coefficient of zero.
  std::vector<double> basic_solution() const;

  // The combination of the columns up to `column`, itself with weight 1, that is shortest. Its square is the pivot.
  std::vector<double> shortest_combination(std::size_t column) const;

  // The sum of squares that a combination of columns would have if none cancelled another. Units do not affect it.
  double gross_squares(std::span<const double> combination) const;

  // Whether a pivot of this size would be no more than rounding error.
  bool is_noise(std::size_t column, double pivot) const;

  // Column `features` is y, and zeros pad each array to whole SIMD vectors.
  std::size_t features;
  std::size_t stride;
  CacheAligned<double> upper;    // U above its diagonal, by rows
  CacheAligned<double> pivots;   // D; that of y is the least sum of squared residuals
  CacheAligned<double> squares;  // each column's weighted sum of squares
  double total_weight = 0;
};

}  // namespace optant::linear
