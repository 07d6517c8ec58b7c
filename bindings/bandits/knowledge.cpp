#include "optant/bandits/knowledge.hpp"

#include "../bindings.hpp"
#include "optant/beliefs/conjugate.hpp"
#include "optant/beliefs/knowledge.hpp"

namespace optant::bindings {

namespace {

using namespace optant::beliefs;
using bandits::Valuation;
using Normal = NormalMean<double>;

// Some alternatives that compete with each other.
template <class Belief>
struct Field {
  const double* parts;
  std::size_t arms;

  Belief operator[](std::size_t arm) const {
    return from_parts<Belief>([&](std::size_t at) { return parts[arm * Belief::size + at]; });
  }

  Leaders<double> leaders() const {
    return Leaders<double>::among(arms, [&](std::size_t arm) { return (*this)[arm].estimate(); });
  }
};

// value(belief, yardstick(its field), its setting) for each case. `settings` is (fields, arms).
template <class Belief, class Yardstick, class Value>
Array<double> each_case(const Array<double>& parts, const Array<double>& settings, Yardstick yardstick, Value value) {
  const auto given = view(settings);
  require(settings.ndim() == 2 && view(parts).size() == given.size() * Belief::size, "the beliefs lack some parts");
  const auto arms = static_cast<std::size_t>(settings.shape(1));
  Array<double> values({settings.shape(0), settings.shape(1)});
  double* out = values.mutable_data();
  // Only a Beta belief's cases can take long.
  constexpr std::size_t between_checks = std::is_same_v<Belief, Normal> ? 4096 : 1;
  run_released(1, py::none(), [&](Team& team) {
    for (std::size_t first = 0; first < given.size(); first += arms) {
      const Field<Belief> field{parts.data() + first * Belief::size, arms};
      const auto common = yardstick(field);
      for (std::size_t at = first; at < first + arms; ++at) {
        out[at] = value(field[at - first], common, given[at]);
        if (at % between_checks == 0 && (between_checks > 1 || given[at] > 1)) team.checkpoint();
      }
    }
  });
  return values;
}

template <class Belief, class Value>
auto against_leaders(Value value) {
  return [value](const Array<double>& parts, const Array<double>& settings) {
    return each_case<Belief>(parts, settings, [](const Field<Belief>& field) { return field.leaders(); }, value);
  };
}

template <class Bar>
auto log_improvement_over(Bar bar) {
  return [bar](const Array<double>& parts, const Array<double>& shaped) {
    return each_case<Normal>(parts, shaped, bar, [](const Normal& belief, double level, double) {
      return std::log(belief.sd) + log_normal_loss((belief.mean - level) / belief.sd);
    });
  };
}

std::size_t trials_of(double count) {
  require(count >= 1 && count <= 1e9, "the number of trials is out of range");
  return static_cast<std::size_t>(count);
}

}  // namespace

void register_knowledge(py::module_ module) {
  using Top = const Leaders<double>&;
  module.def("normal_log_value", against_leaders<Normal>([](const Normal& belief, Top top, double count) {
               return Doubt<double>::of(belief).log_value(top.gap(belief.mean), count);
             }));
  module.def("normal_best_repeats", against_leaders<Normal>([](const Normal& belief, Top top, double most) {
               return Doubt<double>::of(belief).best_repeats(top.gap(belief.mean), most);
             }));
  module.def("beta_log_value", against_leaders<Beta<double>>([](const Beta<double>& belief, Top top, double count) {
               return log_trials_value(belief, top.rival_of(belief.estimate()), trials_of(count));
             }));
  module.def("beta_best_repeats", against_leaders<Beta<double>>([](const Beta<double>& belief, Top top, double most) {
               return static_cast<double>(best_trials(belief, top.rival_of(belief.estimate()), trials_of(most)));
             }));
  module.def("log_expected_improvement",
             log_improvement_over([](const Field<Normal>& field) { return field.leaders().first; }));
  module.def("log_kriging", log_improvement_over([](const Field<Normal>& field) {
               return mean_of_highest_reach<double>(
                   field.arms, [&](std::size_t arm) { return field[arm].mean; },
                   [&](std::size_t arm) { return field[arm].sd; });
             }));
  module.def("log_normal_loss", [](double z) { return log_normal_loss(z); });
  module.def("normal_loss", [](double z) { return normal_loss(z); });

  module.def("normal_policy", [](const Array<double>& priors, bool online, bool repeated) {
    return bandits::normal_knowledge(view(priors), {Valuation::Score::knowledge_gradient, online, repeated});
  });
  module.def("beta_policy", [](const Array<double>& priors, bool online, bool repeated) {
    return bandits::beta_knowledge(view(priors), online, repeated);
  });
  module.def("expected_improvement_policy", [](const Array<double>& priors) {
    return bandits::normal_knowledge(view(priors), {Valuation::Score::expected_improvement, false, false});
  });
  module.def("kriging_policy", [](const Array<double>& priors) {
    return bandits::normal_knowledge(view(priors), {Valuation::Score::kriging, false, false});
  });
}

}  // namespace optant::bindings
