#include "../bindings.hpp"
#include "optant/bandits/credible.hpp"
#include "optant/bandits/divergence.hpp"
#include "optant/bandits/epsilon_greedy.hpp"
#include "optant/bandits/scored.hpp"
#include "optant/beliefs/quantiles.hpp"

namespace optant::bindings {

using namespace optant::bandits;

void register_index(py::module_ module) {
  module.def("greedy", [] { return rule_of<IndexPolicy>(Greedy{}); });
  module.def("epsilon_greedy", [](double epsilon) { return rule_of<EpsilonGreedyPolicy>(EpsilonGreedy{epsilon}); });
  module.def("ucb", [](double fixed, double scale) { return rule_of<IndexPolicy>(Ucb{fixed, scale}); });
  module.def("ucb_v", ucb_v);
  module.def("kl_ucb", kl_ucb);
  module.def("discounted_ucb", discounted_ucb);
  module.def("sliding_window_ucb", sliding_window_ucb);
  module.def("bayes_ucb", [](std::string_view family, const Array<double>& parts) {
    return credible_bound(family, view(parts), std::nullopt);
  });
  module.def("interval_estimation", [](std::string_view family, const Array<double>& parts, double z) {
    return credible_bound(family, view(parts), z);
  });

  // The numerical parts of the scores, so that tests can check them.
  using namespace beliefs;
  module.def("kl_bounds", [](double mean, double d) {
    return py::make_tuple(bernoulli_bound(mean, d), poisson_bound(mean, d), exponential_bound(mean, d));
  });
  module.def("quantiles", [](double shape, double other, double chance) {
    const Rarity rarity = Rarity::of(chance);
    return py::make_tuple(rarity.z, beta_log_odds_quantile(shape, other, rarity), gamma_log_quantile(shape, rarity),
                          inverse_gamma_log_quantile(shape, rarity), student_quantile(shape, rarity));
  });
}

}  // namespace optant::bindings
