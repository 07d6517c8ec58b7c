#include <algorithm>

#include "bindings.hpp"
#include "optant/questionnaire/bins.hpp"
#include "optant/questionnaire/rollout.hpp"

namespace optant::bindings {
namespace {

template <class T>
Array<T> table_of(const std::vector<T>& values, py::ssize_t width) {
  return Array<T>({static_cast<py::ssize_t>(values.size()) / width, width}, values.data());
}

bool all_below(const Array<int>& values, py::ssize_t end) {
  return std::ranges::all_of(view(values), [&](int value) { return value >= 0 && value < end; });
}

py::tuple grow(const Array<double>& cells, int targets, int width, const Array<int>& question_of,
               const Array<double>& costs, const Array<bool>& skippable, double budget, bool adaptive,
               const Array<double>& edges, const Array<int>& labels, int classes, int threads) {
  require(cells.ndim() == 2 && cells.shape(0) > 0 && cells.shape(1) % 8 == 0, "the table needs padded rows");
  const int rows = cells.shape(0), stride = cells.shape(1), end = question_of.size();
  require(0 < targets && targets < width && width <= end && end <= stride, "the features do not fit the table");
  require(skippable.size() == costs.size() && all_below(question_of, costs.size()), "a question does not exist");
  require(edges.size() == (end - 1 - targets) * questionnaire::edge_count, "edges are missing");
  require(classes >= 0 && labels.size() == (classes > 0 ? rows : 0) && all_below(labels, classes), "labels are wrong");
  const questionnaire::Table table{cells.data(),      rows,        stride,         targets, width, end,
                                   view(question_of), view(costs), view(skippable)};
  const auto nodes = run_released(threads, py::none(), [&](Team& team) {
    return questionnaire::grow(table, budget, adaptive, view(edges), view(labels), classes, team);
  });

  std::vector<int> links, features;
  std::vector<double> numbers, weights, spreads;
  for (const auto& node : nodes) {
    links.insert(links.end(), {node.question, node.feature, node.low, node.high, node.skipped});
    numbers.insert(numbers.end(), {node.threshold, node.error});
    features.insert(features.end(), node.features.begin(), node.features.end());
    weights.insert(weights.end(), node.weights.begin(), node.weights.end());
    for (const int feature : node.features) {
      const auto [mean, variance, low, high] = node.region->spreads[feature];
      spreads.insert(spreads.end(), {mean, variance, low, high});
    }
  }
  return py::make_tuple(table_of(links, 5), table_of(numbers, 2), Array<int>(features.size(), features.data()),
                        table_of(weights, classes > 0 ? classes : targets), table_of(spreads, 4));
}

}  // namespace

void register_questionnaire(py::module_ module) {
  module.def("grow", grow);
  module.attr("EDGES") = questionnaire::edge_count;
  module.attr("LEAST_LEAF") = questionnaire::least_leaf;
}

}  // namespace optant::bindings
