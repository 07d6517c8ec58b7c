#include "optant/beliefs/all_gradients.hpp"

#include <algorithm>

#include "optant/support/simd.hpp"

namespace optant::beliefs {
namespace {

// Enough work to be worth another thread, and little enough to stop between blocks.
constexpr std::size_t entries_per_block = 1 << 17;

struct alignas(64) Worker {
  Envelope envelope;
  std::vector<double> row;
  bool started = false;
};

// row_of(arm, scratch) gives a row of the covariance, at `cost` steps an entry.
template <class Belief, class RowOf>
void by_rows(const Belief& belief, std::size_t cost, bool log, double* out, Team& team, RowOf row_of) {
  const std::size_t size = belief.size, rows = std::max<std::size_t>(entries_per_block / (size * cost), 1);
  std::vector<Worker> workers(team.size());
  team.for_each((size + rows - 1) / rows, [&](std::size_t block, int number) {
    auto& [envelope, scratch, started] = workers[number];
    if (!std::exchange(started, true)) envelope.set_means({belief.mean, size});
    for (std::size_t arm = block * rows; arm < std::min(size, (block + 1) * rows); ++arm) {
      const double* row = row_of(arm, scratch);
      const double variance = row[arm] + belief.noise[arm];
      out[arm] = log ? envelope.log_gain(row, variance) : envelope.gain(row, variance);
    }
  });
}

// Every entry is summed in the same order, so equal alternatives get equal bits.
template <class V, int Count>
OPTANT_INLINE void fill_entries(const Factored& belief, std::size_t arm, std::size_t first, double* row) {
  constexpr int width = simd::width_of<V>;
  V sums[Count] = {};
  for (std::size_t k = 0; k < belief.rank; ++k) {
    const double* loadings = belief.root + k * belief.size;
#pragma GCC unroll 4
    for (int i = 0; i < Count; ++i) sums[i] += loadings[arm] * simd::load<V>(loadings + first + i * width);
  }
#pragma GCC unroll 4
  for (int i = 0; i < Count; ++i) simd::store(row + first + i * width, sums[i]);
}

}  // namespace

void all_gradients(const Correlated& belief, bool log, double* out, Team& team) {
  by_rows(belief, 1, log, out, team, [&](std::size_t arm, std::vector<double>&) {
    // A row is read out of order, which the processor cannot foresee.
    if (arm + 1 < belief.size)
      for (std::size_t at = 0; at < belief.size; at += 8) __builtin_prefetch(belief.row(arm + 1) + at, 0, 2);
    return belief.row(arm);
  });
}

void all_gradients(const Factored& belief, bool log, double* out, Team& team) {
  by_rows(belief, 1 + belief.rank / 8, log, out, team, [&](std::size_t arm, std::vector<double>& row) {
    row.resize(belief.size);
    simd::dispatch([&]<int W>() OPTANT_KERNEL {
      std::size_t at = 0;
      for (; at + 4 * W <= belief.size; at += 4 * W) fill_entries<simd::Doubles<W>, 4>(belief, arm, at, row.data());
      for (; at < belief.size; ++at) fill_entries<double, 1>(belief, arm, at, row.data());
    });
    return row.data();
  });
}

}  // namespace optant::beliefs
