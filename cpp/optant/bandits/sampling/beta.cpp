#include "optant/beliefs/beta.hpp"

#include "optant/bandits/sampling/family_of.hpp"

namespace optant::bandits {

std::shared_ptr<Family> beta_family(std::span<const double> parts) {
  return std::make_shared<FamilyOf<beliefs::Beta<double>>>(parts);
}

}  // namespace optant::bandits
