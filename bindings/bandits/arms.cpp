#include "optant/bandits/arms.hpp"
#include "../bindings.hpp"

namespace optant::bindings {

using namespace optant::bandits;

namespace {

std::shared_ptr<Environment> with_means(Law law, const Array<double>& means, std::uint64_t first) {
  require(means.ndim() == 2 && means.size() > 0, "means must be a table with a column per arm");
  require(std::ranges::all_of(view(means), [](double mean) { return std::isfinite(mean); }), "means must be finite");
  return armed(law, means.shape(1), {means.data(), means.data() + means.size()}, first);
}

}  // namespace

void register_arms(py::module_ module) {
  module.def("bernoulli",
             [](const Array<double>& means, std::uint64_t first) { return with_means(Bernoulli{}, means, first); });
  module.def("gaussian", [](const Array<double>& means, std::uint64_t first, double noise_sd) {
    return with_means(Gaussian{noise_sd}, means, first);
  });
}

}  // namespace optant::bindings
