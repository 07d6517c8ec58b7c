// Means that change over time. Their path is a pure function of (key, replication), whatever a policy does.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "optant/support/random.hpp"

namespace optant::bandits {

inline constexpr std::uint64_t no_change = ~std::uint64_t{0};

// Where the arms of some replications stand now.
struct Standing {
  std::size_t arms;
  std::size_t rows;
  double* means;             // (arms, rows)
  double* traits;            // (arms, rows), or null if all arms have the same
  double* best;              // (rows): the highest mean
  std::size_t together = 1;  // a shuffle keeps each run of this many means whole
};

// Both calls return the step of the next change, or `no_change`.
class Motion {
 public:
  virtual ~Motion() = default;

  virtual std::uint64_t start(const std::uint64_t* replications) = 0;
  virtual std::uint64_t move(std::uint64_t step) = 0;
};

class Restlessness {
 public:
  virtual ~Restlessness() = default;

  virtual bool suits(std::size_t /*arms*/) const { return true; }
  virtual std::unique_ptr<Motion> motion(const Standing& standing) const = 0;
};

// After each step, each mean moves up or down by `sd`, and is reflected into [low, high].
struct Walk {
  random::Key key;
  double sd;
  double low;
  double high;

  bool bounded() const { return std::isfinite(low) || std::isfinite(high); }
};

// Switches come `every` steps apart, or else with the chance `rate` at each step, or else at `steps`, in rising order.
// A switch takes the next row of `table` (switches, arms), round and round, or else draws each mean from `pool`,
// or else shuffles the arms.
struct Switches {
  random::Key key;
  std::uint64_t every;
  std::vector<std::uint64_t> steps;
  double rate;
  std::vector<double> table;
  std::vector<double> pool;
};

std::shared_ptr<Restlessness> walking(Walk walk);
std::shared_ptr<Restlessness> switching(Switches switches);

}  // namespace optant::bandits
