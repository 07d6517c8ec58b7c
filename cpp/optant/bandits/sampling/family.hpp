// Priors of some conjugate family, and the policies that sample from them. Each family compiles in its own file.
#pragma once

#include <memory>
#include <span>
#include <utility>

#include "optant/bandits/strategy.hpp"

namespace optant::bandits {

class Family {
 public:
  virtual ~Family() = default;

  virtual std::shared_ptr<Rule> thompson() const = 0;

  // Of the first prior, as Thompson sampling uses them, so that tests can check them.
  virtual void draws(random::Key key, std::span<double> out) const = 0;
  virtual std::pair<double, double> tail(double bar) const = 0;
};

// `parts` holds those of one prior for all arms, or of each arm's in turn.
std::shared_ptr<Family> beta_family(std::span<const double> parts);
std::shared_ptr<Family> normal_family(std::span<const double> parts);

}  // namespace optant::bandits
