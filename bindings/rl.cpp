#include "bindings.hpp"

namespace optant::bindings {

void register_rl(py::module_) {}

}  // namespace optant::bindings
