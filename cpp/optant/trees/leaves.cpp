#include "optant/trees/leaves.hpp"

#include <algorithm>
#include <cmath>

#include "optant/support/cache_aligned.hpp"
#include "optant/support/simd.hpp"
#include "optant/trees/loops.hpp"

namespace optant::trees {
namespace {

constexpr std::int64_t rows_per_block = 1 << 14;
constexpr std::size_t rows_ahead = 8;

// Sets `sums` to the weighted losses of a leaf's rows, and returns their weight.
OPTANT_INLINE double sum_leaf(Matrix<const double> losses, std::span<const double> weights, Members members,
                              std::size_t leaf, double* __restrict sums, Pacer& pacer) {
  std::fill_n(sums, losses.columns, 0.0);
  double total = 0;
  for (std::size_t at = members.first_row[leaf], end = members.first_row[leaf + 1]; at < end; ++at) {
    const std::uint32_t row = members.rows[at],
                        later = members.rows[std::min(at + rows_ahead, members.rows.size() - 1)];
    prefetch(losses[later], losses.columns);
    __builtin_prefetch(&weights[later]);
    const double weight = weights[row], *__restrict loss = losses[row];
    for (std::size_t decision = 0; decision < losses.columns; ++decision) sums[decision] += weight * loss[decision];
    total += weight;
    pacer.count(losses.columns);
  }
  return total;
}

}  // namespace

template <class T>
void fill_curves(Matrix<const double> losses, std::span<const double> weights, Members members, Matrix<T> curves,
                 Team& team) {
  const auto starts = members.first_row.first(curves.rows);
  const auto first_leaf_of = [&](std::int64_t block) -> std::size_t {
    return std::ranges::lower_bound(starts, block * rows_per_block) - starts.begin();
  };
  const std::size_t blocks = members.first_row.back() / rows_per_block + 1;
  team.for_each(blocks, [&](std::size_t block, int) {
    CacheAligned<double> sums(losses.columns);
    Pacer pacer(team);
    simd::dispatch([&]<int W>() OPTANT_KERNEL {
      for (std::size_t leaf = first_leaf_of(block), end = first_leaf_of(block + 1); leaf < end; ++leaf) {
        const double share = 1 / sum_leaf(losses, weights, members, leaf, sums.data(), pacer);
        if constexpr (std::is_same_v<T, float>) {
          // Sums within rounding of the least tie, so that the order of the rows does not choose the decision.
          const double least = least_of(sums), tied = least + 1e-14 * std::abs(least);
          for (std::size_t at = 0; at < sums.size(); ++at)
            curves[leaf][at] = simd::max(static_cast<float>((sums[at] - tied) * share), 0.0f);
        } else {
          for (std::size_t at = 0; at < sums.size(); ++at) curves[leaf][at] = sums[at] * share;
        }
      }
    });
    team.advance(1.0 / static_cast<double>(blocks));
  });
}

template void fill_curves(Matrix<const double>, std::span<const double>, Members, Matrix<float>, Team&);
template void fill_curves(Matrix<const double>, std::span<const double>, Members, Matrix<double>, Team&);

}  // namespace optant::trees
