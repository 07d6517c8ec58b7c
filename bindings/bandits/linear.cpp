#include "../bindings.hpp"
#include "optant/bandits/linear_rules.hpp"

namespace optant::bindings {

using namespace optant::bandits;

namespace {

std::vector<double> copied(const Array<double>& values) { return {values.data(), values.data() + values.size()}; }

}  // namespace

void register_linear_policies(py::module_ module) {
  module.def("ucb", [](double ridge, const Array<double>& mean, double alpha) {
    return linear_ucb({.ridge = ridge, .mean = copied(mean), .tries_first = true, .spread = alpha});
  });
  module.def("greedy", [](double ridge, const Array<double>& mean, double epsilon) {
    return linear_greedy({.ridge = ridge, .mean = copied(mean), .tries_first = ridge > 0, .epsilon = epsilon});
  });
  module.def("thompson", [](double ridge, const Array<double>& mean, double noise_sd) {
    return linear_thompson({.ridge = ridge, .mean = copied(mean), .tries_first = false, .spread = noise_sd});
  });
}

}  // namespace optant::bindings
