#include "../bindings.hpp"
#include "optant/bandits/epsilon_greedy.hpp"

namespace optant::bindings {

using namespace optant::bandits;

void register_index(py::module_ module) {
  module.def("greedy", [] { return rule_of<IndexPolicy>(Greedy{}); });
  module.def("epsilon_greedy", [](double epsilon) { return rule_of<EpsilonGreedyPolicy>(EpsilonGreedy{epsilon}); });
  module.def("ucb", [](double fixed, double scale) { return rule_of<IndexPolicy>(Ucb{fixed, scale}); });
}

}  // namespace optant::bindings
