#include "../bindings.hpp"
#include "optant/bandits/thompson.hpp"
#include "optant/beliefs/beta.hpp"
#include "optant/beliefs/normal.hpp"

namespace optant::bindings {

using namespace optant::bandits;

namespace {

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
  module.def("thompson", [](const Belief& prior) { return rule_of<ThompsonPolicy>(prior); });
  return py::class_<Belief>(module, name)
      .def("draws", &belief_draws<Belief>)
      .def("tail", [](const Belief& belief, double bar) {
        const auto tail = belief.tail(bar);
        return std::pair(tail.log_height, tail.rate);
      });
}

}  // namespace

void register_sampling(py::module_ module) {
  bind_belief<beliefs::Beta<double>>(module, "Beta").def(py::init<double, double>());
  bind_belief<beliefs::Normal<double>>(module, "Normal").def(py::init(&beliefs::Normal<double>::prior));
}

}  // namespace optant::bindings
