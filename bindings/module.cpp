#include "bindings.hpp"

namespace optant::bindings {
void register_gittins(py::module_ module);
void register_knowledge(py::module_ module);
void register_linear_policies(py::module_ module);
void register_joint(py::module_ module);
void register_models(py::module_ module);
void register_told_noise(py::module_ module);
void register_correlated(py::module_ module);
void register_search(py::module_ module);
void register_questionnaire(py::module_ module);
void register_glucose(py::module_ module);
}  // namespace optant::bindings

PYBIND11_MODULE(_core, module) {
  using namespace optant::bindings;
  register_support(module.def_submodule("support"));
  register_dp(module.def_submodule("dp"));
  register_tabular(module.def_submodule("tabular"));
  register_rl(module.def_submodule("rl"));
  register_linear(module.def_submodule("linear"));
  register_correlated(module.def_submodule("correlated"));
  register_bandits(module.def_submodule("bandits"));
  register_linear_policies(module.def_submodule("bandits").def_submodule("linear"));
  register_joint(module.def_submodule("bandits").def_submodule("joint"));
  register_knowledge(module.def_submodule("bandits").def_submodule("knowledge"));
  register_told_noise(module.def_submodule("bandits").def_submodule("told_noise"));
  register_models(module.def_submodule("bandits").def_submodule("models"));
  register_gittins(module.def_submodule("gittins"));
  register_search(module.def_submodule("search"));
  register_questionnaire(module.def_submodule("questionnaire"));
  register_glucose(module.def_submodule("glucose"));
  register_trees(module.def_submodule("trees"));
  register_boosting(module.def_submodule("boosting"));
}
