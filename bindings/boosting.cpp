#include <bit>

#include "bindings.hpp"
#include "optant/trees/boost.hpp"

namespace optant::bindings {
namespace {

using namespace trees;
using Doubles = const Array<double>&;

py::tuple grow(const Array<Code>& columns, Doubles slopes, Doubles curvatures, Doubles weights, std::size_t count,
               int depth, std::size_t slots, std::size_t features_per_tree, double subsample, double min_leaf_weight,
               double ridge, double max_step, double learning_rate, random::Key key, std::uint64_t round, int threads) {
  require(columns.ndim() == 2, "the codes need a row per feature");
  const std::size_t features = columns.shape(0), rows = columns.shape(1);
  require(slopes.size() <= columns.shape(1) && curvatures.size() == slopes.size() && weights.size() == slopes.size(),
          "each slope needs codes, a curvature and a weight");
  require(features_per_tree > 0 && features_per_tree <= features && 2 * features <= max_index,
          "a tree needs some of the features");
  require(depth >= 0 && depth <= max_boosted_depth && std::has_single_bit(slots) && slots >= 4 && slots <= code_count,
          "the depth or the number of slots is impossible");
  require(subsample > 0 && subsample <= 1 && max_step > 0 && ridge > 0, "a setting is out of range");
  const Parabolas data{{columns.data(), features, rows}, view(slopes), view(curvatures), view(weights)};
  const Boosting settings{count,         depth, slots, features_per_tree, subsample, min_leaf_weight, ridge, max_step,
                          learning_rate, key,   round};
  Array<double> steps(rows);
  const std::span out(steps.mutable_data(), rows);
  const auto grown = run_released(threads, py::none(), [&](Team& team) { return boost(data, settings, out, team); });
  const auto* words = reinterpret_cast<const std::uint32_t*>(grown.nodes.data());
  return py::make_tuple(steps, Array<std::uint32_t>({grown.nodes.size(), std::size_t{2}}, words),
                        Array<std::int64_t>(count, grown.node_counts.data()),
                        Array<double>(grown.values.size(), grown.values.data()));
}

}  // namespace

void register_boosting(py::module_ module) {
  using namespace py::literals;
  module.attr("MAX_DEPTH") = max_boosted_depth;
  module.def("grow", &grow, "columns"_a, "slopes"_a, "curvatures"_a, "weights"_a, py::kw_only(), "count"_a, "depth"_a,
             "slots"_a, "features_per_tree"_a, "subsample"_a, "min_leaf_weight"_a, "ridge"_a, "max_step"_a,
             "learning_rate"_a, "key"_a, "round"_a, "threads"_a);
}

}  // namespace optant::bindings
