#include "optant/dp/tabular/sweeps.hpp"

#include "optant/dp/loops.hpp"

namespace optant::dp::tabular {
namespace {

// Keeps the far reaches of a sparse change, and tiny chances, from turning denormal.
constexpr float least = 1e-18f;

}  // namespace

Sweeps::Sweeps(const Process& process, Team& team)
    : process_(process),
      team_(team),
      full_rows_(4 * process.table.successors() > process.table.states ? std::get_if<DenseRows>(&process.table.rows)
                                                                       : nullptr),
      weights_(full_rows_ ? 0 : process.table.room.back() + 1),
      columns_(weights_.size()),
      lengths_(process.table.states),
      copied_(process.table.states, no_action),
      term_(process.table.states),
      next_term_(process.table.states),
      sum_(process.table.states) {}

void Sweeps::copy_rows(std::span<const std::int32_t> choices) {
  const Table& table = process_.table;
  std::vector<std::size_t> stale;
  for (std::size_t state = 0; state < table.states; ++state) {
    if (choices[state] != copied_[state]) stale.push_back(state);
  }
  in_ranges(team_, stale.size(), 2 * table.row_work(), [&](std::size_t begin, std::size_t end, int) {
    const auto row_of = [&](std::size_t i) { return stale[begin + i] * table.actions + choices[stale[begin + i]]; };
    const auto copy = [&](const auto rows) {
      for_scattered_rows(rows, end - begin, row_of, [&](std::size_t i) {
        const std::size_t state = stale[begin + i], start = table.room[state], limit = table.room[state + 1];
        std::size_t entry = start;
        rows.for_each(row_of(i), [&](std::size_t column, double chance) {
          if (entry == limit) return;
          weights_[entry] = static_cast<float>(chance) + least;
          columns_[entry++] = static_cast<std::int32_t>(column);
        });
        lengths_[state] = static_cast<std::int32_t>(entry - start);
        copied_[state] = choices[state];
      });
    };
    std::visit(copy, table.rows);
  });
}

Range Sweeps::sweep(std::span<const std::int32_t> choices, float centre) {
  const Table& table = process_.table;
  const std::vector<double> wide_term(term_.begin(), full_rows_ ? term_.end() : term_.begin());
  std::vector<Range> parts(team_.size());
  const double work = full_rows_ ? table.row_work() : 4 + table.successors();
  in_ranges(team_, table.states, work, [&](std::size_t begin, std::size_t end, int worker) {
    const auto discount = static_cast<float>(process_.discount);
    const auto advance = [&, centre, discount](auto mean_at) {
      float low = infinity, high = -infinity;
      for (std::size_t state = begin; state < end; ++state) {
        if (choices[state] == no_action) continue;
        const float term = discount * (mean_at(state) - centre) + least;
        next_term_[state] = term;
        sum_[state] += term;
        low = std::min(low, term);
        high = std::max(high, term);
      }
      parts[worker].cover({low, high});
    };
    if (full_rows_) {
      advance([&](std::size_t state) {
        return static_cast<float>(full_rows_->mean(state * table.actions + choices[state], wide_term.data()));
      });
    } else {
      advance([&](std::size_t state) {
        const std::size_t start = table.room[state];
        // The rows are read once a sweep, and should not push the terms out of the cache.
        const std::size_t later = std::min(start + 256, table.room.back());
        __builtin_prefetch(weights_.data() + later, 0, 0);
        __builtin_prefetch(columns_.data() + later, 0, 0);
        return SparseRows<std::int32_t>::weighted_sum(&weights_[start], &columns_[start], lengths_[state],
                                                      term_.data());
      });
    }
  });
  term_.swap(next_term_);
  Range whole;
  for (const auto& part : parts) whole.cover(part);
  if (process_.can_end) whole.cover(0);
  return whole;
}

Swept Sweeps::correct(std::span<double> values, std::span<const double> next, std::span<const std::int32_t> choices,
                      const Range& change, double enough, int most) {
  if (!full_rows_) copy_rows(choices);
  const double centre = process_.can_end ? 0 : change.middle();
  const double scale = std::max(change.magnitude(-centre), 1e-300), shrink = 1 / scale;
  for (std::size_t state = 0; state < values.size(); ++state) {
    sum_[state] = 0;
    if (choices[state] == no_action) continue;
    term_[state] = static_cast<float>((next[state] - values[state] - centre) * shrink) + least;
  }

  std::vector<double> radii{change.radius() * shrink};
  float middle = 0;
  int sweeps = 0;
  while (sweeps < most && radii.back() > std::max(enough * shrink, 1e-6)) {
    const Range terms = sweep(choices, middle);
    if (!process_.can_end) middle = static_cast<float>(terms.middle());
    radii.push_back(terms.radius());
    ++sweeps;
  }

  for (std::size_t state = 0; state < values.size(); ++state) {
    if (choices[state] != no_action) values[state] = next[state] - centre + scale * sum_[state];
  }
  const int recent = (sweeps + 2) / 3;
  return {sweeps, recent == 0 ? 0 : std::pow(radii.back() / radii[sweeps - recent], 1.0 / recent)};
}

}  // namespace optant::dp::tabular
