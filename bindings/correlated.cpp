#include <pybind11/stl.h>

#include <optional>

#include "bindings.hpp"
#include "optant/beliefs/all_gradients.hpp"
#include "optant/beliefs/normal_loss.hpp"

namespace optant::bindings {
namespace {

using Doubles = const Array<double>&;
using Writable = py::array_t<double, py::array::c_style>;

std::size_t size_of(Doubles mean, Doubles matrix, Doubles noise) {
  require(mean.size() > 0 && matrix.ndim() == 2 && matrix.shape(1) == mean.size() && noise.size() == mean.size(),
          "the belief's arrays differ in size");
  for (const double value : view(mean)) require(std::isfinite(value), "the means must be finite");
  return mean.size();
}

beliefs::Correlated correlated(Doubles mean, Doubles covariance, Doubles noise) {
  const std::size_t size = size_of(mean, covariance, noise);
  require(covariance.shape(0) == mean.size(), "the covariance must be square");
  return {size, mean.data(), covariance.data(), noise.data()};
}

template <class Belief>
Array<double> gradients(const Belief& belief, bool log, int threads) {
  Array<double> values(belief.size);
  double* out = values.mutable_data();
  run_released(threads, py::none(), [&](Team& team) { beliefs::all_gradients(belief, log, out, team); });
  return values;
}

}  // namespace

void register_correlated(py::module_ module) {
  module.def("gradients", [](Doubles mean, Doubles covariance, Doubles noise, bool log, int threads) {
    return gradients(correlated(mean, covariance, noise), log, threads);
  });
  module.def("factored_gradients", [](Doubles mean, Doubles root, Doubles noise, bool log, int threads) {
    const std::size_t size = size_of(mean, root, noise), rank = root.shape(0);
    return gradients(beliefs::Factored{size, rank, mean.data(), root.data(), noise.data()}, log, threads);
  });
  module.def("best", [](Doubles mean, Doubles covariance, Doubles noise, const Array<std::uint8_t>& available,
                        std::optional<double> weight) {
    const auto belief = correlated(mean, covariance, noise);
    require(available.size() == mean.size(), "one flag per alternative is needed");
    const py::gil_scoped_release release;
    beliefs::CorrelatedWorkspace workspace;
    const auto tied =
        weight ? workspace.best_online(belief, *weight, available.data()) : workspace.best(belief, available.data());
    return std::vector(tied.begin(), tied.end());
  });
  module.def(
      "update",
      [](Writable mean, Writable covariance, std::size_t arm, double reward, double noise) {
        require(arm < static_cast<std::size_t>(mean.size()) && covariance.size() == mean.size() * mean.size(),
                "the arm or the covariance does not fit the means");
        beliefs::CorrelatedWorkspace().update(mean.size(), mean.mutable_data(), covariance.mutable_data(), arm, reward,
                                              noise);
      },
      py::arg().noconvert(), py::arg().noconvert(), py::arg(), py::arg(), py::arg());
  module.def("improvements", [](Doubles leads, Doubles spreads) {
    require(leads.size() == spreads.size(), "one spread per lead is needed");
    Array<double> values(leads.size());
    for (py::ssize_t at = 0; at < leads.size(); ++at) {
      const double lead = leads.data()[at], spread = spreads.data()[at];
      values.mutable_data()[at] = spread > 0 ? spread * beliefs::normal_loss(lead / spread) : std::max(lead, 0.0);
    }
    return values;
  });
}

}  // namespace optant::bindings
