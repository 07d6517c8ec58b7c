#include "bindings.hpp"

namespace optant::bindings {

void register_tabular(py::module_) {}

}  // namespace optant::bindings
