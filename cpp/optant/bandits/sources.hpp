// Where a linear problem's contexts and coefficients come from.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "optant/support/random.hpp"

namespace optant::bandits {

// A source's draws for `rows` replications.
class Supply {
 public:
  virtual ~Supply() = default;

  // Supplies with another `purpose` are independent.
  virtual void start(random::Key key, std::uint64_t purpose, const std::uint64_t* replications) = 0;
  // An array (size, rows), which the caller may change and which lasts until the next call.
  virtual double* next() = 0;
};

class Source {
 public:
  virtual ~Source() = default;

  // The count of numbers in a draw.
  virtual std::size_t size() const = 0;
  // It serves `draws` calls of `next` after each start, and must not outlive the source.
  virtual std::unique_ptr<Supply> supply(std::size_t rows, std::uint64_t draws) const = 0;
};

// loc + scale Z, number by number, where Z is standard normal, or uniform on (0, 1).
std::shared_ptr<Source> independent(bool normal, std::vector<double> loc, std::vector<double> scale);

// mean + F Z for each run of `width` numbers. `factors` holds a (width, width) matrix F for each run.
std::shared_ptr<Source> correlated(std::vector<double> mean, std::vector<double> factors, std::size_t width);

// Each draw joins `picks` lines of a table (lines, width): random ones, or the next ones, round and round.
std::shared_ptr<Source> tabled(std::vector<double> table, std::size_t width, std::size_t picks, bool in_order);

// Writes a replication's draws `first`, ..., `first + count - 1` as (count, size). Any thread may call it.
using Fetch = std::function<void(std::uint64_t replication, std::uint64_t first, std::size_t count, double* out)>;

// Draws that are made elsewhere, many steps at a time.
std::shared_ptr<Source> fetched(Fetch fetch, std::size_t size);

}  // namespace optant::bandits
