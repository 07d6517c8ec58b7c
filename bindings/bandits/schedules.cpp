#include <pybind11/stl.h>

#include "../bindings.hpp"
#include "optant/bandits/exp3.hpp"
#include "optant/bandits/explore_then_commit.hpp"
#include "optant/bandits/randomized.hpp"
#include "optant/bandits/successive_rejects.hpp"

namespace optant::bindings {

using namespace optant::bandits;

void register_schedules(py::module_ module) {
  module.def("uniform", [] { return rule_of<UniformPolicy>(EvenChances{}); });
  module.def("boltzmann", [](double beta) { return rule_of<BoltzmannPolicy>(Boltzmann{beta}); });
  module.def("exp3", [](std::optional<double> gamma, double scale) { return rule_of<Exp3Policy>(Exp3{gamma, scale}); });
  module.def("explore_then_commit",
             [](std::uint64_t pulls) { return rule_of<CommitPolicy>(ExploreThenCommit{pulls}); });
  module.def("successive_rejects", [](std::vector<std::uint64_t> phase_ends, std::uint64_t first_pulls) {
    require(first_pulls > 0, "the first phase must pull each arm");
    return rule_of<RejectsPolicy>(SuccessiveRejects{std::move(phase_ends), first_pulls});
  });
}

}  // namespace optant::bindings
