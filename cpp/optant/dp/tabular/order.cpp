#include "optant/dp/tabular/order.hpp"

#include <numeric>

namespace optant::dp::tabular {
namespace {

// Calls visit(rows, state) on the states that act, in the order of state_at(0), state_at(1), ...
template <class StateAt, class Visit>
void for_states(const Process& process, Team& team, StateAt state_at, Visit visit) {
  const Table& table = process.table;
  const auto walk = [&](const auto rows) {
    for (std::size_t place = 0; place < table.states; ++place) {
      if (place % 256 == 255) team.checkpoint();
      if (place + 12 < table.states) {
        const std::size_t later = state_at(place + 12) * table.actions, soon = state_at(place + 6) * table.actions;
        rows.prefetch_start(later);
        __builtin_prefetch(table.gains + later);
        rows.prefetch(soon);
        rows.prefetch(soon + table.actions - 1);
      }
      if (const std::size_t state = state_at(place); process.acts(state)) visit(rows, state);
    }
  };
  std::visit(walk, table.rows);
}

struct Graph {
  std::vector<std::size_t> starts;
  std::vector<std::int32_t> neighbours;
};

Graph predecessors(const Process& process, Team& team) {
  const Table& table = process.table;
  Graph graph{std::vector<std::size_t>(table.states + 2), {}};
  std::vector<std::int32_t> successors, last_seen_from(table.states, -1);
  std::vector<std::size_t> ends(table.states);
  successors.reserve(2 * table.room.back());
  for_states(process, team, std::identity{}, [&](const auto& rows, std::int32_t state) {
    for (std::size_t row = state * table.actions; row < (state + 1) * table.actions; ++row) {
      if (table.gains[row] == -infinity) continue;
      rows.for_each(row, [&](std::size_t successor, double) {
        if (last_seen_from[successor] == state) return;
        last_seen_from[successor] = state;
        successors.push_back(static_cast<std::int32_t>(successor));
        ++graph.starts[successor + 2];
      });
    }
    ends[state] = successors.size();
  });
  std::partial_sum(graph.starts.begin(), graph.starts.end(), graph.starts.begin());
  graph.neighbours.resize(successors.size());
  for (std::size_t state = 0, edge = 0; state < table.states; ++state) {
    for (; edge < ends[state]; ++edge) graph.neighbours[graph.starts[successors[edge] + 1]++] = state;
  }
  return graph;
}

}  // namespace

Order order_from_best(const Process& process, std::span<const double> values, Team& team) {
  const std::size_t size = process.table.states;
  const Graph graph = predecessors(process, team);
  Order order{{}, std::vector<std::int32_t>(size, -1)};
  order.states.reserve(size);
  const auto reach = [&](std::int32_t state) {
    if (order.places[state] >= 0) return;
    order.places[state] = static_cast<std::int32_t>(order.states.size());
    order.states.push_back(state);
  };

  std::vector<std::int32_t> waiting(size);
  std::iota(waiting.begin(), waiting.end(), 0);
  const auto worse = [&](std::int32_t a, std::int32_t b) { return std::pair(values[a], b) < std::pair(values[b], a); };
  std::ranges::make_heap(waiting, worse);
  for (std::size_t place = 0; place < size; ++place) {
    while (place == order.states.size()) {
      // Ends of equal worth are one goal.
      const std::int32_t best = waiting.front();
      do {
        reach(waiting.front());
        std::ranges::pop_heap(waiting, worse);
        waiting.pop_back();
      } while (!waiting.empty() && !process.acts(waiting.front()) && values[waiting.front()] == values[best]);
    }
    const std::int32_t state = order.states[place];
    for (std::size_t edge = graph.starts[state]; edge < graph.starts[state + 1]; ++edge) reach(graph.neighbours[edge]);
  }
  return order;
}

void head_for_best(const Process& process, const Order& order, std::span<double> values,
                   std::span<std::int32_t> choices, Team& team) {
  const Table& table = process.table;
  const auto state_at = [&](std::size_t place) { return order.states[place]; };
  for_states(process, team, state_at, [&](const auto& rows, std::size_t state) {
    std::pair best{false, -infinity};  // whether the action can move forward, and its worth
    for (std::size_t action = 0; action < table.actions; ++action) {
      const std::size_t row = state * table.actions + action;
      if (table.gains[row] == -infinity) continue;
      double forward = 0, sum = 0;
      rows.for_each(row, [&](std::size_t successor, double chance) {
        chance *= order.places[successor] < order.places[state];
        forward += chance;
        sum += chance * values[successor];
      });
      const double worth =
          (table.gains[row] + process.discount * sum) / (1 - process.discount + process.discount * forward);
      if (std::pair(forward > 0, worth) > best) {
        best = {forward > 0, worth};
        choices[state] = static_cast<std::int32_t>(action);
      }
    }
    values[state] = best.second;
  });
}

void improve_in_order(const Process& process, const Order& order, bool backward, std::span<double> values, Team& team) {
  const Table& table = process.table;
  const auto state_at = [&](std::size_t place) { return order.states[backward ? table.states - 1 - place : place]; };
  for_states(process, team, state_at, [&](const auto& rows, std::size_t state) {
    double best = -infinity;
    for (std::size_t row = state * table.actions; row < (state + 1) * table.actions; ++row) {
      if (table.gains[row] == -infinity) continue;
      best = std::max(best, table.gains[row] + process.discount * rows.mean(row, values.data()));
    }
    values[state] = best;
  });
}

}  // namespace optant::dp::tabular
