#include "optant/trees/leaves.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "optant/support/simd.hpp"
#include "optant/trees/loops.hpp"

namespace optant::trees {
namespace {

constexpr std::size_t rows_per_block = 1 << 14;
constexpr std::size_t rows_ahead = 12;

// Returns the leaf's weight.
OPTANT_INLINE double sum_losses(Matrix<const double> losses, std::span<const double> weights, Members members,
                                std::size_t leaf, double* __restrict sums, Pacer& pacer) {
  std::fill_n(sums, losses.columns, 0.0);
  double total = 0;
  for (std::size_t at = members.first_row[leaf], end = members.first_row[leaf + 1]; at < end; ++at) {
    const std::uint32_t later = members.rows[std::min(at + rows_ahead, members.rows.size() - 1)];
    prefetch(losses[later], losses.columns);
    prefetch(&weights[later], 1);
    const double weight = weights[members.rows[at]], *row = losses[members.rows[at]];
    for (std::size_t decision = 0; decision < losses.columns; ++decision) sums[decision] += weight * row[decision];
    total += weight;
    pacer.count(losses.columns);
  }
  return total;
}

OPTANT_INLINE void write_curve(std::span<const double> sums, double share, double* curve) {
  for (std::size_t decision = 0; decision < sums.size(); ++decision) curve[decision] = sums[decision] * share;
}

// Sums within rounding of the least tie with it, so that the order of the rows does not choose the decision.
OPTANT_INLINE void write_curve(std::span<const double> sums, double share, float* curve) {
  const double least = least_of(sums), floor = least + 1e-14 * std::abs(least);
  for (std::size_t decision = 0; decision < sums.size(); ++decision) {
    const auto excess = static_cast<float>((sums[decision] - floor) * share);
    curve[decision] = excess > 0 ? excess : 0;
  }
}

}  // namespace

template <class T>
void fill_curves(Matrix<const double> losses, std::span<const double> weights, Members members, Matrix<T> curves,
                 Team& team) {
  const auto first_leaf_of = [&](std::size_t block) {
    const auto starts = members.first_row.first(curves.rows);
    return static_cast<std::size_t>(
        std::ranges::lower_bound(starts, static_cast<std::int64_t>(block * rows_per_block)) - starts.begin());
  };
  const std::size_t blocks = members.first_row.back() / rows_per_block + 1;
  team.for_each(blocks, [&](std::size_t block, int) {
    std::vector<double> sums(losses.columns);
    Pacer pacer(team);
    simd::dispatch([&]<int W>() OPTANT_KERNEL {
      for (std::size_t leaf = first_leaf_of(block), end = first_leaf_of(block + 1); leaf < end; ++leaf) {
        const double share = 1 / sum_losses(losses, weights, members, leaf, sums.data(), pacer);
        write_curve(sums, share, curves[leaf]);
      }
    });
    team.advance(1.0 / static_cast<double>(blocks));
  });
}

template void fill_curves(Matrix<const double>, std::span<const double>, Members, Matrix<float>, Team&);
template void fill_curves(Matrix<const double>, std::span<const double>, Members, Matrix<double>, Team&);

}  // namespace optant::trees
