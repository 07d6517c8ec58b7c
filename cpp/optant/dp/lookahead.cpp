#include "optant/dp/lookahead.hpp"

#include <algorithm>
#include <vector>

#include "optant/dp/loops.hpp"

namespace optant::dp {
namespace {

struct Level {
  FactorRows chosen;
  std::vector<std::int64_t> places;  // of each entry, in the values
};

Level placed(const PlacedGroup& group) {
  Level level{group.chosen, {}};
  level.places.reserve(group.chosen.factor->columns.size());
  for (std::int64_t column : group.chosen.factor->columns) {
    std::int64_t place = 0;
    for (std::size_t child = group.sizes.size(); child-- > 1; column /= group.sizes[child]) {
      place += column % group.sizes[child] * group.strides[child];
    }
    level.places.push_back(group.sizes.empty() ? 0 : place + column * group.strides[0]);
  }
  return level;
}

inline double expected(const double* values, std::span<const Level> levels, std::size_t point) {
  const Level& level = levels.front();
  const Factor& factor = *level.chosen.factor;
  const auto law = factor.law_of[level.chosen.rows[point]];
  double sum = 0;
  for (std::size_t entry = factor.starts[law], end = factor.starts[law + 1]; entry < end; ++entry) {
    const double* from = values + level.places[entry];
    sum += factor.weights[entry] * (levels.size() == 1 ? *from : expected(from, levels.subspan(1), point));
  }
  return sum;
}

}  // namespace

void look_ahead(const double* values, std::span<const PlacedGroup> groups, std::span<double> out, Team& team) {
  std::vector<Level> levels;
  double work = 8;
  for (const auto& group : groups) {
    levels.push_back(placed(group));
    work *= group.chosen.factor->longest_row + 1;
  }
  // The longest rows go innermost, where there is no call per entry.
  std::ranges::stable_sort(levels, {}, [](const Level& level) { return level.chosen.factor->longest_row; });
  in_ranges(team, out.size(), work, [&](std::size_t begin, std::size_t end, int) {
    for (std::size_t point = begin; point < end; ++point) out[point] = expected(values, levels, point);
  });
}

}  // namespace optant::dp
