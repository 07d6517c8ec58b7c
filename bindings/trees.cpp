#include <pybind11/stl.h>

#include <algorithm>
#include <functional>

#include "bindings.hpp"
#include "optant/trees/binning.hpp"
#include "optant/trees/grow.hpp"
#include "optant/trees/leaves.hpp"
#include "optant/trees/predict.hpp"

namespace optant::bindings {
namespace {

using namespace trees;
using Doubles = const Array<double>&;
using Codes = const Array<Code>&;
using Words = const Array<std::uint32_t>&;
using Marks = const std::optional<Array<bool>>&;
using Offsets = const Array<std::int64_t>&;

template <class T>
Matrix<const T> matrix(const Array<T>& array) {
  require(array.ndim() == 2 && array.shape(1) > 0, "a table with at least one column is needed");
  return {array.data(), static_cast<std::size_t>(array.shape(0)), static_cast<std::size_t>(array.shape(1))};
}

// A new array, and a view through which the core fills it.
template <class T>
std::pair<Array<T>, Matrix<T>> new_matrix(std::size_t rows, std::size_t columns) {
  Array<T> array({rows, columns});
  return {array, {array.mutable_data(), rows, columns}};
}

std::span<const std::int64_t> offsets(Offsets array, std::size_t limit) {
  const auto values = view(array);
  require(values.size() > 1 && values.front() == 0 && static_cast<std::size_t>(values.back()) <= limit &&
              std::ranges::adjacent_find(values, std::greater_equal{}) == values.end(),
          "offsets must rise from 0 and stay within their array");
  return values;
}

Forest forest_of(Words nodes, Offsets first_node, Offsets first_leaf, std::size_t leaves) {
  const std::span all(reinterpret_cast<const Node*>(nodes.data()), static_cast<std::size_t>(nodes.size()) / 2);
  require(first_node.size() == first_leaf.size(), "each tree needs nodes and leaves");
  return {all, offsets(first_node, all.size()), offsets(first_leaf, leaves)};
}

Forest skipping(Forest forest, Marks skipped, std::size_t rows) {
  if (!skipped) return forest;
  forest.skipped = matrix(*skipped);
  require(forest.skipped.rows == forest.size() && forest.skipped.columns == rows,
          "each tree needs a mark for each row");
  return forest;
}

Array<Code> bin(Doubles features, Doubles edges, int threads) {
  const auto values = matrix(features), cuts = matrix(edges);
  require(cuts.rows == values.columns && cuts.columns == edge_count, "each feature needs 255 edges");
  const auto codes = new_matrix<Code>(values.rows, values.columns);
  run_released(threads, py::none(), [&](Team& team) { bin_features(values, cuts, codes.second, team); });
  return codes.first;
}

py::tuple grow(Codes codes, Doubles weights, const Array<float>& responses, const std::optional<Array<double>>& losses,
               std::size_t count, std::size_t sample_size, std::size_t max_depth, std::size_t features_per_split,
               double min_leaf_weight, random::Key key, int threads, const py::object& progress, bool honest) {
  const TrainingSet data{matrix(codes), view(weights), matrix(responses),
                         losses ? std::optional(matrix(*losses)) : std::nullopt};
  const std::size_t rows = data.codes.rows;
  require(data.weights.size() == rows && data.responses.rows == rows && data.responses.columns == 8 &&
              (!losses || data.losses->rows == rows),
          "each row needs a weight, eight responses and its losses");
  require(sample_size > 0 && sample_size <= std::min(rows, max_index) && rows <= UINT32_MAX &&
              2 * data.codes.columns <= max_index,
          "the sample or the table has an impossible size");
  require(features_per_split > 0 && min_leaf_weight >= 0.5, "a split needs a feature, and a leaf needs weight");
  const Growth growth{sample_size, honest, max_depth, features_per_split, min_leaf_weight, key};
  const auto members = new_matrix<std::uint32_t>(count, growth.member_count());
  const auto grown =
      run_released(threads, progress, [&](Team& team) { return grow_trees(data, growth, members.second, team); });

  std::vector<std::int64_t> first_node{0}, first_leaf{0};
  for (const Tree& tree : grown) {
    first_node.push_back(first_node.back() + std::ssize(tree.nodes));
    first_leaf.push_back(first_leaf.back() + std::ssize(tree.leaf_ends));
  }
  const auto nodes = new_matrix<std::uint32_t>(first_node.back(), 2);
  Array<std::int64_t> first_member(first_leaf.back() + 1);
  std::int64_t* starts = first_member.mutable_data();
  starts[0] = 0;
  run_released(threads, py::none(), [&](Team& team) {
    team.for_each(count, [&](std::size_t tree, int) {
      std::ranges::copy(grown[tree].nodes, reinterpret_cast<Node*>(nodes.second[first_node[tree]]));
      std::ranges::transform(grown[tree].leaf_ends, starts + first_leaf[tree] + 1,
                             [&](std::size_t end) { return tree * growth.member_count() + end; });
    });
  });
  return py::make_tuple(nodes.first, Array<std::int64_t>(count + 1, first_node.data()),
                        Array<std::int64_t>(count + 1, first_leaf.data()), members.first, first_member);
}

Array<bool> samples(std::size_t rows, std::size_t count, std::size_t sample_size, random::Key key, int threads) {
  require(sample_size <= rows && rows <= UINT32_MAX, "the sample or the table has an impossible size");
  const auto sampled = new_matrix<bool>(count, rows);
  run_released(threads, py::none(), [&](Team& team) { mark_samples(key, sample_size, sampled.second, team); });
  return sampled.first;
}

template <class T>
Array<T> leaf_curves(Doubles losses, Doubles weights, Words members, Offsets first_member, int threads,
                     const py::object& progress) {
  const auto table = matrix(losses);
  const Members leaves{view(members), offsets(first_member, members.size())};
  require(view(weights).size() == table.rows && std::ranges::max(leaves.rows) < table.rows,
          "each member needs a weight and its losses");
  const auto curves = new_matrix<T>(leaves.first_row.size() - 1, table.columns);
  run_released(threads, progress, [&](Team& team) { fill_curves(table, view(weights), leaves, curves.second, team); });
  return curves.first;
}

Array<std::int64_t> leaves(Words nodes, Offsets first_node, Offsets first_leaf, Codes codes, int threads) {
  const auto rows = matrix(codes);
  const Forest forest = forest_of(nodes, first_node, first_leaf, nodes.size());
  const auto reached = new_matrix<std::int64_t>(rows.rows, forest.size());
  run_released(threads, py::none(), [&](Team& team) { reach_leaves(forest, rows, reached.second, team); });
  return reached.first;
}

Array<double> average(Words nodes, Offsets first_node, Offsets first_leaf, Codes codes, Doubles curves, int threads,
                      const py::object& progress, Marks skipped) {
  const auto rows = matrix(codes);
  const auto table = matrix(curves);
  const Forest forest = skipping(forest_of(nodes, first_node, first_leaf, table.rows), skipped, rows.rows);
  const auto means = new_matrix<double>(rows.rows, table.columns);
  run_released(threads, progress, [&](Team& team) { average_curves(forest, rows, table, means.second, team); });
  return means.first;
}

Array<double> minimise(Words nodes, Offsets first_node, Offsets first_leaf, Codes codes, const Array<float>& curves,
                       std::size_t preferred, int threads, const py::object& progress, Marks skipped) {
  const auto rows = matrix(codes);
  const auto table = matrix(curves);
  const Forest forest = skipping(forest_of(nodes, first_node, first_leaf, table.rows), skipped, rows.rows);
  const auto minima = new_matrix<double>(rows.rows, sizeof(Minimum) / sizeof(double));
  const std::span out(reinterpret_cast<Minimum*>(minima.second.data), rows.rows);
  run_released(threads, progress, [&](Team& team) { minimise_curves(forest, rows, table, preferred, out, team); });
  return minima.first;
}

}  // namespace

void register_trees(py::module_ module) {
  using namespace py::literals;
  module.attr("EDGE_COUNT") = edge_count;
  module.attr("MAX_SAMPLE") = max_index;
  module.def("bin_features", &bin);
  module.def("grow", &grow, "codes"_a, "weights"_a, "responses"_a, "losses"_a, py::kw_only(), "count"_a,
             "sample_size"_a, "max_depth"_a, "features_per_split"_a, "min_leaf_weight"_a, "key"_a, "threads"_a,
             "progress"_a, "honest"_a = false);
  module.def("samples", &samples);
  module.def("mean_curves", &leaf_curves<double>);
  module.def("excess_curves", &leaf_curves<float>);
  module.def("leaves", &leaves);
  module.def("average", &average, "nodes"_a, "first_node"_a, "first_leaf"_a, "codes"_a, "curves"_a, "threads"_a,
             "progress"_a, "skipped"_a = py::none());
  module.def("minimise", &minimise, "nodes"_a, "first_node"_a, "first_leaf"_a, "codes"_a, "curves"_a, "preferred"_a,
             "threads"_a, "progress"_a, "skipped"_a = py::none());
}

}  // namespace optant::bindings
