#include "../bindings.hpp"

namespace optant::bindings {

void register_live(py::module_) {}

}  // namespace optant::bindings
