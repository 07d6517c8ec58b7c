#include "optant/beliefs/normal_mean.hpp"

#include "optant/bandits/sampling/family_of.hpp"

namespace optant::bandits {

std::shared_ptr<Family> normal_family(std::span<const double> parts) {
  return std::make_shared<FamilyOf<beliefs::NormalMean<double>>>(parts);
}

}  // namespace optant::bandits
