#include <pybind11/stl.h>

#include "bindings.hpp"
#include "optant/support/samplers.hpp"
#include "optant/support/simd.hpp"
#include "optant/support/summaries.hpp"

namespace optant::bindings {
namespace {

using random::Draws;

template <class Out, class Fill, class... Parameters>
Array<Out> sample(const Draws& draws, Fill fill, const Parameters&... parameters) {
  require(((static_cast<std::size_t>(parameters.size()) == draws.size()) && ...), "one parameter per draw is needed");
  Array<Out> out(draws.size());
  Out* data = out.mutable_data();
  {
    const py::gil_scoped_release release;
    fill(draws, parameters.data()..., data);
  }
  return out;
}

}  // namespace

void register_support(py::module_ module) {
  using Doubles = const Array<double>&;

  module.def("simd_levels", &simd::supported_levels);
  module.def("use_simd_level", &simd::use_level);
  module.def("all_within", [](const py::array& values, double low, double high) {
    if (py::isinstance<py::array_t<std::int64_t>>(values))
      return all_within(view(Array<std::int64_t>(values)), low, high);
    return all_within(view(Array<double>(values)), low, high);
  });
  module.def("moments", [](Doubles sample) {
    const auto [mean, squares] = moments_of(view(sample));
    return std::pair(mean, squares);
  });

  py::class_<random::Table>(module, "Table").def(py::init([](Doubles weights) {
    return random::Table(view(weights));
  }));

  py::class_<Draws>(module, "Draws")
      .def(py::init<random::Key, std::uint64_t, std::uint64_t, std::size_t, std::size_t>())
      .def(py::init<random::Key, std::uint64_t, std::uint64_t, std::size_t, std::size_t, std::size_t>())
      .def("uniform", [](const Draws& draws) { return sample<double>(draws, random::fill_uniform); })
      .def("normal", [](const Draws& draws) { return sample<double>(draws, random::fill_normal); })
      .def("gamma", [](const Draws& draws, Doubles shape) { return sample<double>(draws, random::fill_gamma, shape); })
      .def("beta",
           [](const Draws& draws, Doubles a, Doubles b) { return sample<double>(draws, random::fill_beta, a, b); })
      .def("poisson",
           [](const Draws& draws, Doubles mean) { return sample<std::int64_t>(draws, random::fill_poisson, mean); })
      .def("binomial",
           [](const Draws& draws, Doubles trials, Doubles chance) {
             return sample<std::int64_t>(draws, random::fill_binomial, trials, chance);
           })
      .def("positions", [](const Draws& draws, const random::Table& table) {
        return sample<std::int64_t>(draws, [&](const Draws& at, std::int64_t* out) { table.fill(at, out); });
      });
}

}  // namespace optant::bindings
