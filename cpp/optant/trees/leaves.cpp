#include "optant/trees/leaves.hpp"

#include <algorithm>
#include <cmath>
#include <memory>

#include "optant/support/simd.hpp"
#include "optant/trees/loops.hpp"
#include "optant/trees/scratch.hpp"

namespace optant::trees {
namespace {

constexpr std::size_t rows_per_block = 1 << 14;
constexpr std::size_t rows_ahead = 16;

// One cache line of a row's weighted losses. Every tree reads the table in another order, so a strip of it that stays
// in the cache is summed for all the trees before the next.
constexpr std::size_t strip_width = 8;
struct alignas(64) Strip {
  double values[strip_width];
};

// Calls visit(leaf) for each leaf, in blocks of about equal work.
template <class Visit>
void for_each_leaf(Members members, Team& team, Visit visit) {
  const auto starts = members.first_row.first(members.first_row.size() - 1);
  const auto first_leaf_of = [&](std::int64_t block) -> std::size_t {
    return std::ranges::lower_bound(starts, block * std::int64_t{rows_per_block}) - starts.begin();
  };
  team.for_each(members.first_row.back() / rows_per_block + 1, [&](std::size_t block, int) {
    simd::dispatch([&]<int W>() OPTANT_KERNEL {
      for (std::size_t leaf = first_leaf_of(block), end = first_leaf_of(block + 1); leaf < end; ++leaf)
        visit.template operator()<W>(leaf);
    });
  });
}

// The last strip is filled up with the last column, which leaves its minimum as it is.
void cut_strip(Matrix<const double> losses, std::span<const double> weights, std::size_t first, Strip* strips,
               Team& team) {
  team.for_each(losses.rows / rows_per_block + 1, [&](std::size_t block, int) {
    for (std::size_t row = block * rows_per_block; row < std::min((block + 1) * rows_per_block, losses.rows); ++row) {
      for (std::size_t at = 0; at < strip_width; ++at) {
        strips[row].values[at] = weights[row] * losses[row][std::min(first + at, losses.columns - 1)];
      }
    }
  });
}

template <int W>
OPTANT_INLINE Strip sum_strips(const Strip* strips, Members members, std::size_t leaf) {
  simd::Doubles<W> sums[strip_width / W] = {};
  for (std::size_t at = members.first_row[leaf], end = members.first_row[leaf + 1]; at < end; ++at) {
    __builtin_prefetch(&strips[members.rows[std::min(at + rows_ahead, members.rows.size() - 1)]]);
    const double* values = strips[members.rows[at]].values;
    for (std::size_t part = 0; part < strip_width / W; ++part)
      sums[part] += simd::load<simd::Doubles<W>>(values + part * W);
  }
  return simd::load<Strip>(sums);
}

OPTANT_INLINE void lift(std::span<float> curve, double by) {
  for (float& value : curve) value = simd::max(value + static_cast<float>(by), 0.0f);
}

// Writes a strip from `first` on, so that the curve so far is measured from the lowest sum so far, its `floor`.
// In the end, means within rounding of that tie, so that the order of the rows does not choose the decision.
OPTANT_INLINE void append(std::span<float> curve, std::size_t first, const Strip& sums, double share, double& floor) {
  const double least = least_of(sums.values);
  if (first > 0 && least < floor) lift(curve.first(first), (floor - least) * share);
  if (first == 0 || least < floor) floor = least;
  for (std::size_t at = first; at < std::min(first + strip_width, curve.size()); ++at)
    curve[at] = static_cast<float>((sums.values[at - first] - floor) * share);
  if (first + strip_width >= curve.size()) lift(curve, -1e-14 * std::abs(floor * share));
}

}  // namespace

template <class T>
void fill_curves(Matrix<const double> losses, std::span<const double> weights, Members members, Matrix<T> curves,
                 Team& team) {
  constexpr bool from_minimum = std::is_same_v<T, float>;
  const std::size_t count = (losses.columns + strip_width - 1) / strip_width;
  const auto strips = scratch<Strip>(losses.rows);
  const auto shares = scratch<double>(curves.rows), floors = scratch<double>(from_minimum ? curves.rows : 0);
  for_each_leaf(members, team, [&]<int W>(std::size_t leaf) OPTANT_KERNEL {
    double weight = 0;
    for (auto at = members.first_row[leaf]; at < members.first_row[leaf + 1]; ++at) weight += weights[members.rows[at]];
    shares[leaf] = 1 / weight;
  });
  for (std::size_t strip = 0; strip < count; ++strip) {
    const std::size_t first = strip * strip_width, width = std::min(strip_width, losses.columns - first);
    cut_strip(losses, weights, first, strips.get(), team);
    for_each_leaf(members, team, [&]<int W>(std::size_t leaf) OPTANT_KERNEL {
      const Strip sums = sum_strips<W>(strips.get(), members, leaf);
      if constexpr (from_minimum) {
        append({curves[leaf], curves.columns}, first, sums, shares[leaf], floors[leaf]);
      } else {
        for (std::size_t at = 0; at < width; ++at) curves[leaf][first + at] = sums.values[at] * shares[leaf];
      }
    });
    team.advance(1.0 / static_cast<double>(count));
  }
}

template void fill_curves(Matrix<const double>, std::span<const double>, Members, Matrix<float>, Team&);
template void fill_curves(Matrix<const double>, std::span<const double>, Members, Matrix<double>, Team&);

}  // namespace optant::trees
