#include "optant/trees/predict.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "optant/trees/loops.hpp"

namespace optant::trees {
namespace {

// Rows descend a tree side by side, so that none waits on its own chain of loads.
constexpr std::size_t abreast = 8;
constexpr std::size_t leaves_ahead = 16;

// Both columns of each feature (see Node), for a whole number of groups of rows.
// A group's codes for one column lie together, which spares the descent a pointer for each row.
std::vector<Code> spread_codes(Matrix<const Code> codes) {
  const std::size_t group_size = 2 * codes.columns * abreast;
  std::vector<Code> spread((codes.rows + abreast - 1) / abreast * group_size);
  for (std::size_t row = 0; row < codes.rows; ++row) {
    Code* to = &spread[row / abreast * group_size + row % abreast];
    for (const Code code : std::span(codes[row], codes.columns)) {
      to[0] = code;
      to[abreast] = static_cast<Code>(code + 1);
      to += 2 * abreast;
    }
  }
  return spread;
}

// Indices are clamped and steps only go forward, so a damaged model can neither read out of bounds nor loop.
OPTANT_INLINE void find_leaves(std::span<const Node> nodes, const Code* codes, std::uint32_t last_column,
                               std::uint32_t* leaves) {
  const std::size_t last_node = nodes.size() - 1;
  std::size_t at[abreast] = {};
  for (std::size_t sum = 0, previous = 1; sum != previous;) {
    previous = std::exchange(sum, 0);
#pragma GCC unroll 8
    for (std::size_t row = 0; row < abreast; ++row) {
      const Node node = nodes[at[row]];
      const Code code = codes[std::min(node.column(), last_column) * abreast + row];
      at[row] = std::min(at[row] + node.step + (code > node.threshold()), last_node);
      sum += at[row];
    }
  }
  for (std::size_t row = 0; row < abreast; ++row) leaves[row] = nodes[at[row]].column();
}

// Calls visit(tree, leaf_of) tree by tree, so that one tree's nodes stay in the cache.
// leaf_of(row) may look `leaves_ahead` past the last row.
template <class Visit>
OPTANT_INLINE void descend(const Forest& forest, Matrix<const Code> codes, Visit visit) {
  const std::vector<Code> spread = spread_codes(codes);
  const auto columns = static_cast<std::uint32_t>(2 * codes.columns);
  std::vector<std::uint32_t> leaves(codes.rows + leaves_ahead);
  const std::size_t last_leaf = forest.first_leaf.back() - 1;
  for (std::size_t tree = 0; tree < forest.size(); ++tree) {
    const auto nodes =
        forest.nodes.subspan(forest.first_node[tree], forest.first_node[tree + 1] - forest.first_node[tree]);
    for (std::size_t row = 0; row < codes.rows; row += abreast)
      find_leaves(nodes, &spread[row * columns], columns - 1, &leaves[row]);
    const std::size_t first_leaf = forest.first_leaf[tree];
    visit(tree, [&](std::size_t row) { return std::min(first_leaf + leaves[row], last_leaf); });
  }
}

template <class T>
OPTANT_INLINE void add_curves(const Forest& forest, std::size_t first_row, Matrix<const Code> codes,
                              Matrix<const T> curves, T* sums, Team& team) {
  Pacer pacer(team);
  descend(forest, codes, [&](std::size_t tree, auto leaf_of) OPTANT_KERNEL {
    const bool* skipped = forest.skipped.data ? forest.skipped[tree] + first_row : nullptr;
    for (std::size_t row = 0; row < codes.rows; ++row) {
      prefetch(curves[leaf_of(row + leaves_ahead)], curves.columns);
      if (skipped && skipped[row]) continue;
      const T* __restrict curve = curves[leaf_of(row)];
      T* __restrict sum = sums + row * curves.columns;
      for (std::size_t decision = 0; decision < curves.columns; ++decision) sum[decision] += curve[decision];
    }
    pacer.count(codes.rows * curves.columns);
  });
}

// Calls finish(row, the sum of its curves). Each row adds its trees in order, so the size of a block changes no bit.
template <class T, class Finish>
void for_each_sum(const Forest& forest, Matrix<const Code> codes, Matrix<const T> curves, Team& team, Finish finish) {
  const std::size_t most_rows =
      std::clamp<std::size_t>((1 << 18) / std::max(curves.columns, codes.columns), abreast, 4096);
  const std::size_t rounds = codes.rows / (most_rows * team.size()) + 1;
  const std::size_t blocks = std::min(rounds * team.size(), codes.rows / 128 + rounds);
  team.for_each(blocks, [&](std::size_t block, int) {
    const std::size_t begin = codes.rows * block / blocks, rows = codes.rows * (block + 1) / blocks - begin;
    std::vector<T> sums(rows * curves.columns);
    simd::dispatch([&]<int W>() OPTANT_KERNEL {
      add_curves(forest, begin, {codes[begin], rows, codes.columns}, curves, sums.data(), team);
    });
    for (std::size_t row = 0; row < rows; ++row)
      finish(begin + row, std::span<const T>(&sums[row * curves.columns], curves.columns));
    team.advance(1.0 / static_cast<double>(blocks));
  });
}

}  // namespace

void reach_leaves(const Forest& forest, Matrix<const Code> codes, Matrix<std::int64_t> leaves, Team& team) {
  const std::size_t block_rows = std::clamp<std::size_t>((1 << 16) / forest.size(), abreast, 1024);
  team.for_each((codes.rows + block_rows - 1) / block_rows, [&](std::size_t block, int) {
    const std::size_t begin = block * block_rows, rows = std::min(block_rows, codes.rows - begin);
    descend(forest, {codes[begin], rows, codes.columns}, [&](std::size_t tree, auto leaf_of) {
      for (std::size_t row = 0; row < rows; ++row) leaves[begin + row][tree] = static_cast<std::int64_t>(leaf_of(row));
    });
  });
}

void average_curves(const Forest& forest, Matrix<const Code> codes, Matrix<const double> curves, Matrix<double> means,
                    Team& team) {
  const auto trees = static_cast<double>(forest.size());
  for_each_sum(forest, codes, curves, team, [&](std::size_t row, std::span<const double> sum) {
    std::ranges::transform(sum, means[row], [&](double total) { return total / trees; });
  });
}

void minimise_curves(const Forest& forest, Matrix<const Code> codes, Matrix<const float> curves, std::size_t preferred,
                     std::span<Minimum> minima, Team& team) {
  const auto trees = static_cast<double>(forest.size());
  for_each_sum(forest, codes, curves, team, [&](std::size_t row, std::span<const float> sum) {
    const float tied = std::ranges::min(sum) * (1 + 1e-6f);
    const auto distance = [&](std::size_t at) { return std::max(at, preferred) - std::min(at, preferred); };
    std::size_t best = 0;
    while (best + 1 < sum.size() && sum[best] > tied) ++best;
    for (std::size_t at = best + 1; at < sum.size() && distance(at) < distance(best); ++at) {
      if (sum[at] <= tied) best = at;
    }
    const auto rise = [&](std::size_t at) {
      return at < sum.size() ? std::max(double{sum[at]} - sum[best], 0.0) / trees : 0.0;
    };
    minima[row] = {static_cast<double>(best), rise(best - 1), rise(best + 1)};
  });
}

}  // namespace optant::trees
