// Sampled beliefs, the policies over them and over ensembles, and arms with payoffs.
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <string>

#include "../bindings.hpp"
#include "optant/bandits/model_policy.hpp"
#include "optant/bandits/payoffs.hpp"

namespace optant::bindings {
namespace {

using namespace optant::bandits;
using beliefs::Models;

template <class T>
Array<T> to_array(const std::vector<T>& values) {
  return Array<T>(values.size(), values.data());
}

bool all_finite(const Array<double>& array) {
  return std::ranges::all_of(view(array), [](double value) { return std::isfinite(value); });
}

Models make_models(const Array<double>& table, const Array<double>& by_arm, bool normal) {
  require(table.ndim() == 2 && table.size() > 0 && table.shape(1) == by_arm.size(), "a table needs models and arms");
  require(all_finite(table) && all_finite(by_arm), "a table must be finite");
  return normal ? Models::normal(view(table), view(by_arm)) : Models::yes_or_no(view(table), view(by_arm));
}

std::vector<double> checked_logs(const Models& models, const Array<double>& log_weights) {
  const auto logs = view(log_weights);
  require(logs.size() == models.count && std::ranges::all_of(logs, [](double log) { return log <= 0; }) &&
              std::ranges::max(logs) == 0,
          "each model needs a log weight, and the largest must be 0");
  return {logs.begin(), logs.end()};
}

py::object updated(const Models& models, const Array<double>& log_weights, std::size_t arm, double reward) {
  require(arm < models.arms, "no such arm");
  std::vector<double> logs = checked_logs(models, log_weights);
  if (!models.update(logs, arm, reward)) return py::none();
  return to_array(logs);
}

Array<double> log_gradients(const Models& models, const Array<double>& log_weights, std::uint32_t measurements) {
  const std::vector<double> logs = checked_logs(models, log_weights);
  std::vector<std::size_t> arms(models.arms);
  std::iota(arms.begin(), arms.end(), 0);
  return to_array(run_released(1, py::none(), [&](Team& team) {
    return log_knowledge_gradient(models, logs, arms, measurements, [&] { team.checkpoint(); });
  }));
}

ModelScoring make_scoring(const std::string& name, double setting, std::size_t most_measurements) {
  using enum ModelScore;
  static const std::map<std::string, ModelScore> scores{{"knowledge_gradient", gradient},
                                                        {"online_knowledge_gradient", online_gradient},
                                                        {"expected_improvement", improvement},
                                                        {"kriging", kriging},
                                                        {"interval", interval},
                                                        {"bayes_ucb", quantile},
                                                        {"thompson", thompson},
                                                        {"greedy", greedy},
                                                        {"uniform", uniform}};
  return {scores.at(name), setting, most_measurements};
}

// ask(seed, arms, rewards, pending, measurements, choices) gives the draws and the log gradients.
// Python owns the rule and its agents, so the last reference to `ask` goes under the GIL.
std::shared_ptr<Rule> refitted(const py::object& ask, std::size_t arms, const ModelScoring& scoring) {
  const auto refit = [ask, arms](const Question& question) {
    const py::gil_scoped_acquire acquire;
    const py::tuple reply =
        ask(question.seed, to_array(question.arms), to_array(question.rewards), to_array(question.pending),
            to_array(question.measurements), to_array(question.choices));
    const auto draws = reply[0].cast<Array<double>>(), logs = reply[1].cast<Array<double>>();
    require(view(logs).size() == question.measurements.size() * arms, "each arm needs its gradients");
    return Answer{make_models(draws, to_array(std::vector<double>(arms, 1)), true),
                  {logs.data(), logs.data() + logs.size()}};
  };
  return refitted_rule(refit, arms, scoring);
}

std::shared_ptr<Environment> with_payoffs(std::shared_ptr<Environment> answers, std::shared_ptr<Environment> means,
                                          const Array<double>& payoffs) {
  const std::size_t arms = view(payoffs).size();
  require(answers && means && answers->shape().arms == arms && means->shape().arms == arms, "each arm needs a payoff");
  return std::make_shared<Payoffs>(answers, means, std::vector(payoffs.data(), payoffs.data() + arms));
}

}  // namespace

void register_models(py::module_ module) {
  py::class_<ModelScoring>(module, "Scoring").def(py::init(&make_scoring));
  py::class_<Models>(module, "Models")
      .def(py::init(&make_models))
      .def("updated", &updated)
      .def("log_gradients", &log_gradients)
      .def("rule", [](const Models& models, const Array<double>& log_weights, const ModelScoring& scoring) {
        return sampled_rule(models, checked_logs(models, log_weights), scoring);
      });
  module.def("refitted", &refitted);
  module.def("with_payoffs", &with_payoffs);
}

}  // namespace optant::bindings
