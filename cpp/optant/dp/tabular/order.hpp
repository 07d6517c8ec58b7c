// An order of the states in which news of a good place travels far in one pass, however the user numbered them.
#pragma once

#include "optant/dp/tabular/table.hpp"

namespace optant::dp::tabular {

struct Order {
  std::vector<std::int32_t> states;
  std::vector<std::int32_t> places;  // states[places[s]] == s
};

// The states of the highest value, then those that can lead to them in one step, in two, and so on; then the rest
// alike.
Order order_from_best(const Process& process, std::span<const double> values, Team& team);

// Changes `choices` to head for the front of the order, and `values` to a guess at their worth: each action is scored
// as if whatever does not move forward stayed put. Policy iteration would find such a path one step a round.
void head_for_best(const Process& process, const Order& order, std::span<double> values,
                   std::span<std::int32_t> choices, Team& team);

// One Gauss-Seidel pass of the Bellman operator.
void improve_in_order(const Process& process, const Order& order, bool backward, std::span<double> values, Team& team);

}  // namespace optant::dp::tabular
