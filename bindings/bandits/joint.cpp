#include "optant/bandits/joint.hpp"

#include <pybind11/stl.h>

#include <algorithm>
#include <array>

#include "../bindings.hpp"

namespace optant::bindings {
namespace {

using namespace optant::bandits;

JointScore::Kind kind_named(std::string_view name) {
  // In the order of the kinds.
  constexpr std::array names{"knowledge_gradient",
                             "expected_improvement",
                             "kriging",
                             "interval",
                             "thompson",
                             "bayes_ucb",
                             "greedy",
                             "uniform",
                             "ucb",
                             "ucb_e",
                             "ucb_v"};
  const auto found = std::find(names.begin(), names.end(), name);
  require(found != names.end(), "there is no such score");
  return static_cast<JointScore::Kind>(found - names.begin());
}

PriorRows rows_of(const Array<double>& array, py::ssize_t arms) {
  require(array.size() > 0 && array.shape(1) == arms && array.shape(array.ndim() - 1) == arms,
          "the priors' shapes do not agree");
  const auto rows = static_cast<std::size_t>(array.shape(0));
  return {array.data(), rows, static_cast<std::size_t>(array.size()) / rows};
}

std::shared_ptr<Rule> rule(const Array<double>& means, const Array<double>& covariances, const Array<double>& noises,
                           std::uint64_t first, std::size_t room, std::string_view score, bool online, bool repeated,
                           double z, double rarity, bool each_first, double c, double linear,
                           std::optional<double> scale) {
  const bool diagonal = covariances.ndim() == 2;
  require(means.ndim() == 2 && noises.ndim() == 2 && (diagonal || covariances.ndim() == 3),
          "the priors need a row for each replication");
  // A block's matrices can fill a hundred megabytes, so they are shared, not copied.
  const std::shared_ptr<const py::tuple> owner(new py::tuple(py::make_tuple(means, covariances, noises)),
                                               [](const py::tuple* arrays) {
                                                 const py::gil_scoped_acquire acquire;
                                                 delete arrays;
                                               });
  const py::ssize_t arms = means.shape(1);
  return joint_rule(
      {rows_of(means, arms), rows_of(covariances, arms), rows_of(noises, arms), diagonal, first, room, owner},
      {kind_named(score), online, repeated, z, rarity, each_first, c, linear, scale});
}

}  // namespace

void register_joint(py::module_ module) {
  using namespace py::literals;
  module.def("rule", rule, "means"_a, "covariances"_a, "noises"_a, "first"_a, "room"_a, "score"_a, "online"_a = false,
             "repeated"_a = false, "z"_a = 0.0, "rarity"_a = 1.0, "each_first"_a = false, "c"_a = 0.0, "linear"_a = 0.0,
             "scale"_a = py::none());
}

}  // namespace optant::bindings
