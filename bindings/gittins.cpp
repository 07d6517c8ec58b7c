#include "optant/bandits/gittins.hpp"

#include "bindings.hpp"

namespace optant::bindings {
namespace {

// compute(0), compute(1), ..., in blocks of `block`.
template <class Compute>
Array<double> tabulate(std::size_t count, std::size_t block, int threads, Compute compute) {
  Array<double> results(count);
  double* out = results.mutable_data();
  run_released(threads, py::none(), [&](Team& team) {
    team.for_each((count + block - 1) / block, [&](std::size_t number, int) {
      for (std::size_t at = number * block; at < std::min(count, (number + 1) * block); ++at) out[at] = compute(at);
    });
  });
  return results;
}

}  // namespace

void register_gittins(py::module_ module) {
  using beliefs::GittinsTable;
  py::class_<GittinsTable, std::shared_ptr<GittinsTable>>(module, "Table")
      .def(py::init<double>())
      .def("bernoulli",
           [](const GittinsTable& table, const Array<double>& means, const Array<double>& weights, int threads) {
             require(means.size() == weights.size(), "each mean needs a weight");
             return tabulate(means.size(), 1, threads, [&](std::size_t at) {
               return beliefs::bernoulli_gittins(means.data()[at], weights.data()[at], table.discount());
             });
           })
      .def("normal_bonus", [](GittinsTable& table, const Array<double>& weights, int threads) {
        return tabulate(weights.size(), 1 + weights.size() / 4096, threads,
                        [&](std::size_t at) { return table.normal_bonus(weights.data()[at]); });
      });
  module.def("policy", [](const Array<double>& priors, std::shared_ptr<GittinsTable> table) {
    return bandits::gittins(view(priors), std::move(table));
  });
  module.def("two_armed_plan",
             [](const Array<double>& priors, const Array<std::int8_t>& leanings, std::size_t horizon) {
               return bandits::two_armed_plan(view(priors), view(leanings), horizon);
             });
}

}  // namespace optant::bindings
