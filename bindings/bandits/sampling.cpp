#include <algorithm>

#include "../bindings.hpp"
#include "optant/bandits/sampling/family.hpp"

namespace optant::bindings {

using namespace optant::bandits;

void register_sampling(py::module_ module) {
  py::class_<Family, std::shared_ptr<Family>>(module, "Priors")
      .def("thompson", &Family::thompson)
      .def("top_two", &Family::top_two)
      .def("chances",
           [](const Family& family, std::size_t arms) {
             require(arms > 0 && family.size() % arms == 0, "the beliefs do not match the arms");
             Array<double> chances(family.size());
             family.chances(arms, chances.mutable_data());
             return chances;
           })
      .def("after",
           [](const Family& family, const Array<std::uint64_t>& positions, const Array<double>& rewards) {
             require(positions.size() == rewards.size(), "each reward needs a position");
             require(std::ranges::all_of(view(positions), [&](auto at) { return at < family.size(); }), "no such arm");
             Array<double> parts({family.size(), family.parts()});
             family.after(view(positions), view(rewards), parts.mutable_data());
             return parts;
           })
      .def("tail", &Family::tail)
      .def("draws", [](const Family& family, random::Key key, std::size_t count) {
        Array<double> draws(count);
        family.draws(key, {draws.mutable_data(), count});
        return draws;
      });
  const auto offer = [&](const char* name, auto make) {
    module.def(name, [make](const Array<double>& parts) { return make(view(parts)); });
  };
  offer("beta", beta_family);
  offer("gamma_counts", gamma_counts_family);
  offer("gamma_waits", gamma_waits_family);
  offer("normal", normal_family);
  offer("normal_gamma", normal_gamma_family);
}

}  // namespace optant::bindings
