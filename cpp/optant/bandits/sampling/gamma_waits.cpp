#include "optant/beliefs/gamma.hpp"

#include "optant/bandits/sampling/family_of.hpp"

namespace optant::bandits {

std::shared_ptr<Family> gamma_waits_family(std::span<const double> parts) {
  return std::make_shared<FamilyOf<beliefs::GammaWaits<double>>>(parts);
}

}  // namespace optant::bandits
