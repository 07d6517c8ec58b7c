#include "../bindings.hpp"

namespace optant::bindings {

void register_schedules(py::module_) {}

}  // namespace optant::bindings
