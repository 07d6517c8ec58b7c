#include "optant/bandits/arms.hpp"
#include "../bindings.hpp"

namespace optant::bindings {

using namespace optant::bandits;
using laws::Law;

namespace {

std::vector<double> finite(const Array<double>& array) {
  require(std::ranges::all_of(view(array), [](double value) { return std::isfinite(value); }), "values must be finite");
  return {array.data(), array.data() + array.size()};
}

ArmTable arm_table(const Array<double>& array) {
  require(array.ndim() == 2 && array.size() > 0, "means and traits must be tables");
  return {static_cast<std::size_t>(array.shape(0)), static_cast<std::size_t>(array.shape(1)), finite(array)};
}

Law resampled(const Array<double>& values, const Array<std::int64_t>& sizes, const Array<double>& means) {
  require(sizes.size() == means.size(), "each sample needs a size and a mean");
  laws::Resampled law{finite(values), {}};
  std::size_t begin = 0;
  for (py::ssize_t at = 0; at < sizes.size(); ++at) {
    const auto size = static_cast<std::size_t>(sizes.data()[at]);
    require(size > 0 && size <= law.values.size() - begin, "samples must lie within the values");
    law.samples.push_back({begin, size, means.data()[at]});
    begin += size;
  }
  return {std::move(law)};
}

std::shared_ptr<Environment> with_law(const Law& law, const Array<double>& means, const Array<double>& traits,
                                      std::uint64_t first, std::shared_ptr<Restlessness> restlessness) {
  Truth truth{law, arm_table(means), arm_table(traits), first, restlessness};
  const std::size_t arms = truth.means.columns;
  require(truth.traits.columns == 1 || truth.traits.columns == arms, "traits need one column, or one per arm");
  require(!restlessness || restlessness->suits(arms), "a switch needs a mean per arm");
  if (const auto* drawn = std::get_if<laws::Resampled>(&law.kind)) {
    const auto [least, most] = std::ranges::minmax(truth.traits.values);
    require(least >= 0 && most < static_cast<double>(drawn->samples.size()), "traits must be numbers of samples");
  }
  return armed(std::move(truth));
}

}  // namespace

void register_arms(py::module_ module) {
  py::class_<Law>(module, "Law");
  py::class_<Restlessness, std::shared_ptr<Restlessness>>(module, "Restlessness");

  module.def("bernoulli", [] { return Law{laws::Bernoulli{}}; });
  module.def("gaussian", [] { return Law{laws::Gaussian{}}; });
  module.def("exponential", [] { return Law{laws::Exponential{}}; });
  module.def("poisson", [] { return Law{laws::Poisson{}}; });
  module.def("student", [](double df) { return Law{laws::Student{df}}; });
  module.def("pareto", [](double index) { return Law{laws::Pareto{index}}; });
  module.def("resampled", resampled);

  module.def("walking", [](random::Key key, double sd, double low, double high) {
    require(std::isfinite(sd) && sd >= 0 && sd <= (high - low) / 2, "a walk must fit its range");
    return walking({key, sd, low, high});
  });
  module.def("switching", [](random::Key key, std::uint64_t every, const Array<std::uint64_t>& steps, double rate,
                             const Array<double>& table, const Array<double>& pool) {
    require(rate >= 0 && rate <= 1, "a rate is a chance");
    return switching({key, every, {steps.data(), steps.data() + steps.size()}, rate, finite(table), finite(pool)});
  });

  module.def("armed", with_law);
  module.def("tabled", [](const Array<double>& rewards, const Array<double>& means) {
    require(means.size() > 0, "a reward table needs an arm");
    return tabled(finite(rewards), finite(means));
  });
}

}  // namespace optant::bindings
