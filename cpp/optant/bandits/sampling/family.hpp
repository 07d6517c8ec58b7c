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
  virtual std::shared_ptr<Rule> top_two(double leader_share) const = 0;

  // The priors form sets of `arms`. Writes each one's chance of giving the highest draw of its set.
  virtual void chances(std::size_t arms, double* out) const = 0;
  // Gives each reward in turn to the prior at its position, and writes the parts of what all then believe.
  virtual void after(std::span<const std::uint64_t> positions, std::span<const double> rewards, double* out) const = 0;
  virtual std::size_t size() const = 0;
  virtual std::size_t parts() const = 0;

  // Of the first prior, as Thompson sampling uses them, so that tests can check them.
  virtual void draws(random::Key key, std::span<double> out) const = 0;
  virtual std::pair<double, double> tail(double bar) const = 0;
};

// `parts` holds those of one prior for all arms, or of each arm's in turn.
std::shared_ptr<Family> beta_family(std::span<const double> parts);
std::shared_ptr<Family> gamma_counts_family(std::span<const double> parts);
std::shared_ptr<Family> gamma_waits_family(std::span<const double> parts);
std::shared_ptr<Family> normal_family(std::span<const double> parts);
std::shared_ptr<Family> normal_gamma_family(std::span<const double> parts);

}  // namespace optant::bandits
