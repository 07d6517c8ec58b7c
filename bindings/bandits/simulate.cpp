#include <pybind11/stl.h>

#include <algorithm>
#include <functional>

#include "../bindings.hpp"
#include "optant/bandits/simulate.hpp"

namespace optant::bindings {

void register_schedules(py::module_ module);

namespace {

using namespace optant::bandits;

py::tuple to_arrays(const CurveMoments& moments) {
  return py::make_tuple(Array<double>(moments.mean.size(), moments.mean.data()),
                        Array<double>(moments.squares.size(), moments.squares.data()));
}

py::tuple simulate_block(const Environment& environment, const Rule& rule, const Array<std::int64_t>& checkpoints,
                         random::Key reward_key, random::Key policy_key, std::uint64_t first, std::size_t count,
                         bool record_arms, bool record_rewards, int threads, const py::object& progress) {
  const auto steps = view(checkpoints);
  require(!steps.empty() && steps[0] > 0 && std::ranges::adjacent_find(steps, std::greater_equal{}) == steps.end(),
          "checkpoints must rise from above 0");
  const Experiment experiment{environment, steps, reward_key, policy_key, first, count};

  Array<double> total(count), regret(count), opportunity_cost(count);
  const auto horizon = static_cast<std::size_t>(experiment.horizon());
  Array<std::int64_t> arms({count, record_arms ? horizon : 0});
  Array<double> rewards({count, record_rewards ? horizon : 0});
  const Outputs outputs{total.mutable_data(), regret.mutable_data(), opportunity_cost.mutable_data(),
                        record_arms ? arms.mutable_data() : nullptr, record_rewards ? rewards.mutable_data() : nullptr};
  const Curves curves =
      run_released(threads, progress, [&](Team& team) { return simulate(experiment, rule, outputs, team); });

  using namespace py::literals;
  return py::make_tuple(py::dict("total"_a = total, "regret"_a = regret, "opportunity_cost"_a = opportunity_cost),
                        py::dict("total"_a = to_arrays(curves.total), "regret"_a = to_arrays(curves.regret)),
                        py::dict("arm"_a = arms, "reward"_a = rewards));
}

}  // namespace

void register_bandits(py::module_ module) {
  py::class_<Environment, std::shared_ptr<Environment>>(module, "Environment");
  py::class_<Rule, std::shared_ptr<Rule>>(module, "Rule");
  register_arms(module.def_submodule("arms"));
  register_index(module.def_submodule("index"));
  register_sampling(module.def_submodule("sampling"));
  register_contextual(module.def_submodule("contextual"));
  register_schedules(module.def_submodule("schedules"));
  register_live(module.def_submodule("live"));

  module.def("chunk_size", &chunk_size);
  module.def("simulate", &simulate_block);
}

}  // namespace optant::bindings
