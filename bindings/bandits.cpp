#include <pybind11/stl.h>

#include <algorithm>
#include <functional>

#include "bindings.hpp"
#include "optant/bandits/simulate.hpp"

namespace optant::bindings {
namespace {

using namespace optant::bandits;

// The variants cross into Python as opaque objects.
struct BoundLaw {
  Law law;
};
struct BoundRule {
  Rule rule;
};

py::tuple to_arrays(const CurveMoments& moments) {
  return py::make_tuple(Array<double>(moments.mean.size(), moments.mean.data()),
                        Array<double>(moments.squares.size(), moments.squares.data()));
}

py::tuple simulate_block(const BoundLaw& law, const BoundRule& rule, const Array<double>& means,
                         const Array<std::int64_t>& checkpoints, random::Key reward_key, random::Key policy_key,
                         std::uint64_t first, std::size_t count, bool record_arms, bool record_rewards, int threads,
                         const py::object& progress) {
  require(means.ndim() == 2 && means.size() > 0, "means must be a table with a column per arm");
  require(means.shape(0) == 1 || static_cast<std::size_t>(means.shape(0)) == count, "means need a row per replication");
  require(std::ranges::all_of(view(means), [](double mean) { return std::isfinite(mean); }), "means must be finite");
  const auto steps = view(checkpoints);
  require(!steps.empty() && steps[0] > 0 && std::ranges::adjacent_find(steps, std::greater_equal{}) == steps.end(),
          "checkpoints must rise from above 0");
  const Experiment experiment{
      law.law, static_cast<std::size_t>(means.shape(1)), view(means), steps, reward_key, policy_key, first, count};

  Array<double> total(count), regret(count), opportunity_cost(count);
  const auto horizon = static_cast<std::size_t>(experiment.horizon());
  Array<std::int64_t> arms({count, record_arms ? horizon : 0});
  Array<double> rewards({count, record_rewards ? horizon : 0});
  const Outputs outputs{total.mutable_data(), regret.mutable_data(), opportunity_cost.mutable_data(),
                        record_arms ? arms.mutable_data() : nullptr, record_rewards ? rewards.mutable_data() : nullptr};
  const Curves curves =
      run_released(threads, progress, [&](Team& team) { return simulate(experiment, rule.rule, outputs, team); });

  using namespace py::literals;
  return py::make_tuple(py::dict("total"_a = total, "regret"_a = regret, "opportunity_cost"_a = opportunity_cost),
                        py::dict("total"_a = to_arrays(curves.total), "regret"_a = to_arrays(curves.regret)),
                        py::dict("arm"_a = arms, "reward"_a = rewards));
}

// Draws from a belief as Thompson sampling makes them, so that tests can check their distribution.
template <class Belief>
Array<double> belief_draws(const Belief& prior, random::Key key, std::size_t count) {
  Array<double> draws(count);
  simd::dispatch([&, out = draws.mutable_data()]<int W>() OPTANT_KERNEL {
    for (std::size_t first = 0; first < count; first += W) {
      auto generator = random::Generator<simd::Words<W>>::keyed(key, simd::lane_indices<W>() + first);
      const auto lanes = prior.updated(beliefs::Tally<simd::Doubles<W>>{});
      const auto drawn = lanes.draw(decltype(lanes)::Luck::from(generator));
      for (std::size_t lane = 0; lane < W && first + lane < count; ++lane) out[first + lane] = drawn[lane];
    }
  });
  return draws;
}

template <class Belief>
py::class_<Belief> bind_belief(py::module_& module, const char* name) {
  module.def("thompson", [](const Belief& prior) { return BoundRule{Thompson<Belief>{prior}}; });
  return py::class_<Belief>(module, name)
      .def("draws", &belief_draws<Belief>)
      .def("tail", [](const Belief& belief, double bar) {
        const auto tail = belief.tail(bar);
        return std::pair(tail.log_height, tail.rate);
      });
}

}  // namespace

void register_bandits(py::module_ module) {
  py::class_<BoundLaw>(module, "Law");
  module.def("bernoulli", [] { return BoundLaw{Bernoulli{}}; });
  module.def("gaussian", [](double noise_sd) { return BoundLaw{Gaussian{noise_sd}}; });

  py::class_<BoundRule>(module, "Rule");
  module.def("greedy", [] { return BoundRule{Greedy{}}; });
  module.def("epsilon_greedy", [](double epsilon) { return BoundRule{EpsilonGreedy{epsilon}}; });
  module.def("ucb1", [](double scale) { return BoundRule{Ucb1{scale}}; });
  bind_belief<beliefs::Beta<double>>(module, "Beta").def(py::init<double, double>());
  bind_belief<beliefs::Normal<double>>(module, "Normal").def(py::init(&beliefs::Normal<double>::prior));

  module.def("chunk_size", &chunk_size);
  module.def("simulate", &simulate_block);
}

}  // namespace optant::bindings
