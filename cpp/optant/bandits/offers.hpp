// Which arms are on offer at each step. An offer depends only on the key, the replication and the step.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "optant/support/random.hpp"

namespace optant::bandits {

// At most one of the first three is given. Only arms that have arrived are ever on offer.
struct Availability {
  std::size_t count = 0;                // this many arms at random, or all if fewer have arrived
  std::vector<double> chances;          // (arms): each by itself, given that the offer is not empty
  std::vector<std::uint8_t> table;      // (steps, arms), with the arrivals in it
  std::vector<std::uint64_t> arrivals;  // (arms): the first step of each
};

// The offers of `rows` replications, as in strategy.hpp.
class Offers {
 public:
  virtual ~Offers() = default;

  virtual void start(random::Key key, const std::uint64_t* replications) = 0;
  // For step 0, 1, ...: (arms, rows) of 0 or 1, or null if all arms are on offer. It lasts until the next call.
  virtual const double* draw(std::uint64_t step) = 0;
};

// What all replications' offers have in common.
struct OfferPlan : Availability {
  // Throws if an offer could be empty.
  explicit OfferPlan(Availability availability);

  std::size_t arms() const { return arrivals.size(); }
  // Null if all arms are always on offer.
  std::unique_ptr<Offers> offers(std::size_t rows) const;
  // Whether an arm can be on offer before `horizon`. Throws if the table is shorter.
  std::vector<bool> reachable(std::uint64_t horizon) const;

  std::vector<std::uint64_t> order;    // the arms by arrival
  std::vector<std::uint32_t> subsets;  // if they are few: every set of `count` places in `order`, as rising bit masks
};

}  // namespace optant::bandits
