#include "optant/dp/flatten.hpp"

#include "optant/dp/loops.hpp"

namespace optant::dp {
namespace {

struct Law {
  std::size_t start;
  std::size_t length;
};

Law law_at(const FlatGroup& group, std::size_t state, std::size_t decision) {
  const auto& starts = group.factor->starts;
  const auto law = group.factor->law_of[group.rows(state, decision)];
  return {starts[law], starts[law + 1] - starts[law]};
}

// From the last group to the first, each entry of a law makes a copy of the row so far. The first copy is made last,
// since it overwrites the original.
void fill_row(std::span<const FlatGroup> groups, std::size_t state, std::size_t decision, std::int32_t* columns,
              double* chances) {
  columns[0] = 0;
  chances[0] = 1;
  std::size_t filled = 1;
  for (auto group = groups.rbegin(); group != groups.rend(); ++group) {
    const auto [start, length] = law_at(*group, state, decision);
    for (std::size_t copy = length; copy-- > 0;) {
      const auto place = static_cast<std::int32_t>(group->places[group->factor->columns[start + copy]]);
      const double weight = group->factor->weights[start + copy];
      for (std::size_t entry = 0; entry < filled; ++entry) {
        columns[copy * filled + entry] = columns[entry] + place;
        chances[copy * filled + entry] = chances[entry] * weight;
      }
    }
    filled *= length;
  }
}

}  // namespace

void count_entries(std::span<const FlatGroup> groups, std::span<const bool> kept, std::span<std::int64_t> starts) {
  const auto [by_state, by_decision] = groups.front().rows;
  starts[0] = 0;
  for (std::size_t state = 0, pair = 0; state < by_state.size(); ++state) {
    for (std::size_t decision = 0; decision < by_decision.size(); ++decision, ++pair) {
      std::int64_t length = kept[pair];
      for (const auto& group : groups) length *= law_at(group, state, decision).length;
      starts[pair + 1] = starts[pair] + length;
    }
  }
}

void fill_entries(std::span<const FlatGroup> groups, std::span<const std::int64_t> starts, std::int32_t* columns,
                  double* chances, Team& team) {
  const std::size_t states = groups.front().rows.by_line.size(), decisions = groups.front().rows.by_decision.size();
  const double work = static_cast<double>(starts.back()) / states + 16.0 * decisions;
  in_ranges(team, states, work, [&](std::size_t begin, std::size_t end, int) {
    for (std::size_t state = begin, pair = begin * decisions; state < end; ++state) {
      for (std::size_t decision = 0; decision < decisions; ++decision, ++pair) {
        const auto start = starts[pair];
        if (start < starts[pair + 1]) fill_row(groups, state, decision, columns + start, chances + start);
      }
    }
  });
}

}  // namespace optant::dp
