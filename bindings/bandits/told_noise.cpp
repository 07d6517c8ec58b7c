#include "optant/bandits/told_noise.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "../bindings.hpp"

namespace optant::bindings {

void register_told_noise(py::module_ module) {
  module.def("bound", [](const std::string& name, double parameter, const Array<double>& variances,
                         std::uint64_t first) {
    // In the order of `ToldBound`.
    constexpr std::array<std::string_view, 5> names{"ucb", "ucb_e", "ucb_v", "kl_ucb", "ucb_normal"};
    const auto found = std::ranges::find(names, name);
    require(found != names.end(), "no such bound");
    require(variances.ndim() == 2 && variances.size() > 0, "the variances must be (replications, arms)");
    const auto values = view(variances);
    return bandits::told_bound(static_cast<bandits::ToldBound>(found - names.begin()), parameter,
                               {{values.begin(), values.end()}, static_cast<std::size_t>(variances.shape(1)), first});
  });
}

}  // namespace optant::bindings
