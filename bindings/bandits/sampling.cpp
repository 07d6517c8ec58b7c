#include "../bindings.hpp"
#include "optant/bandits/sampling/family.hpp"

namespace optant::bindings {

using namespace optant::bandits;

void register_sampling(py::module_ module) {
  py::class_<Family, std::shared_ptr<Family>>(module, "Priors")
      .def("thompson", &Family::thompson)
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
  offer("normal", normal_family);
}

}  // namespace optant::bindings
