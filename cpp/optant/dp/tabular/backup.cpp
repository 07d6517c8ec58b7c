#include "optant/dp/tabular/backup.hpp"

#include "optant/dp/loops.hpp"

namespace optant::dp::tabular {
namespace {

constexpr std::size_t most_batched = 256;

// Few enough states that their rows stay in cache between the two passes over them.
std::size_t batch_size(const Table& table) {
  return std::clamp<std::size_t>(8192 / table.actions, 1, std::min(most_batched, table.states));
}

}  // namespace

Backup::Backup(const Process& process, Team& team)
    : process_(process),
      team_(team),
      values_(process.table.states),
      ceilings_(process.table.gains, process.table.gains + process.table.states * process.table.actions),
      choices_(process.table.states, no_action),
      workers_(team.size()) {
  const std::size_t actions = process.table.actions;
  for (std::size_t state = 0; state < choices_.size(); ++state) {
    if (!process.acts(state)) continue;
    const double* gains = &ceilings_[state * actions];
    double best = -infinity;
    std::int32_t choice = 0;
    for (std::size_t action = 0; action < actions; ++action) {
      choice += (static_cast<std::int32_t>(action) - choice) & -std::int32_t{gains[action] > best};
      best = std::max(best, gains[action]);
    }
    choices_[state] = choice;
  }
}

void Backup::raise_ceilings(std::span<const double> values) {
  double rise = -infinity, highest = -infinity, magnitude = 0;
  for (std::size_t state = 0; state < values.size(); ++state) {
    rise = std::max(rise, values[state] - values_[state]);
    magnitude = std::max(magnitude, std::abs(values[state]));
    highest = std::max(highest, values[state]);
    values_[state] = values[state];
  }
  rise_ += process_.discount * rise + 2 * process_.table.rounding() * (magnitude + magnitude_ + std::abs(rise_));
  best_future_ = process_.discount * highest + 2 * process_.table.rounding() * magnitude;
  magnitude_ = magnitude;
  all_zero_ &= magnitude == 0;
}

template <class Matrix>
void Backup::apply_to(const Matrix& rows, std::size_t begin, std::size_t end, std::span<double> next, int worker) {
  const std::size_t actions = process_.table.actions, batch = batch_size(process_.table);
  const double *gains = process_.table.gains, *values = values_.data();
  const double discount = process_.discount, rise = rise_;
  const auto worth_of = [&](std::size_t row) {
    const double worth = gains[row] + discount * rows.mean(row, values);
    ceilings_[row] = worth - rise;
    return worth;
  };
  workers_[worker].rivals.resize(batch * actions + 1);
  Rival* rivals = workers_[worker].rivals.data();
  Residual residual = workers_[worker].residual;

  for (std::size_t first = begin; first < end; first += batch) {
    const std::size_t size = std::min(batch, end - first);
    std::int32_t before[most_batched];
    std::copy_n(&choices_[first], size, before);
    const auto chosen_row = [&](std::size_t i) { return (first + i) * actions + std::max(before[i], 0); };
    const auto settle = [&](std::size_t i, auto worth) {
      next[first + i] = before[i] == no_action ? process_.final[first + i] : worth(chosen_row(i));
    };
    if (all_zero_) {
      for (std::size_t i = 0; i < size; ++i) settle(i, [&](std::size_t row) { return gains[row]; });
    } else {
      for_scattered_rows(rows, size, chosen_row, [&](std::size_t i) { settle(i, worth_of); });
    }

    std::size_t count = 0;
    for (std::size_t i = 0; i < size && !all_zero_; ++i) {
      if (before[i] == no_action) continue;
      const double *ceilings = &ceilings_[(first + i) * actions], *own_gains = gains + (first + i) * actions;
      const double least_gain = next[first + i] - best_future_;
      // Forbidden pairs stay below the bar even if the values overflow.
      const double bar = std::max(next[first + i] - rise, std::numeric_limits<double>::lowest());
      for (std::int32_t action = 0; action < static_cast<std::int32_t>(actions); ++action) {
        rivals[count] = {static_cast<std::int32_t>(first + i), action};
        count += (ceilings[action] >= bar) & (own_gains[action] >= least_gain) & (action != before[i]);
      }
    }
    const auto rival_row = [&](std::size_t i) { return rivals[i].state * actions + rivals[i].action; };
    for_scattered_rows(rows, count, rival_row, [&](std::size_t i) {
      const auto [state, action] = rivals[i];
      const double worth = worth_of(rival_row(i));
      if (worth > next[state] || (worth == next[state] && action < choices_[state])) {
        next[state] = worth;
        choices_[state] = action;
      }
    });

    for (std::size_t i = 0; i < size; ++i) {
      // A comparison would pass over a NaN.
      const double value = std::isnan(next[first + i]) ? infinity : next[first + i];
      residual.value.cover(value);
      if (before[i] != no_action) residual.change.cover(value - values[first + i]);
      residual.switches += choices_[first + i] != before[i];
    }
  }
  workers_[worker].residual = residual;
}

Residual Backup::apply(std::span<const double> values, std::span<double> next) {
  const Table& table = process_.table;
  raise_ceilings(values);
  for (auto& worker : workers_) worker.residual = {};
  const double work = table.actions * (1 + table.row_work() / 4) + table.row_work();
  in_ranges(team_, table.states, work, [&](std::size_t begin, std::size_t end, int worker) {
    std::visit([&](const auto rows) { apply_to(rows, begin, end, next, worker); }, table.rows);
  });
  Residual whole;
  for (const auto& [rivals, part] : workers_) {
    whole.change.cover(part.change);
    whole.value.cover(part.value);
    whole.switches += part.switches;
  }
  if (process_.can_end || whole.change.low > whole.change.high) whole.change.cover(0);
  whole.rounding = table.rounding() * (magnitude_ + whole.value.magnitude()) +
                   2 * std::numeric_limits<double>::epsilon() * std::abs(rise_);
  return whole;
}

}  // namespace optant::dp::tabular
