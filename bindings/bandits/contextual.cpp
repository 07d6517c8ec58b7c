#include "../bindings.hpp"

namespace optant::bindings {

void register_contextual(py::module_) {}

}  // namespace optant::bindings
