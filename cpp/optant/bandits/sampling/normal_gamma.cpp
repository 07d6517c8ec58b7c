#include "optant/beliefs/normal_gamma.hpp"

#include "optant/bandits/sampling/family_of.hpp"

namespace optant::bandits {

std::shared_ptr<Family> normal_gamma_family(std::span<const double> parts) {
  return std::make_shared<FamilyOf<beliefs::NormalGamma<double>>>(parts);
}

}  // namespace optant::bandits
