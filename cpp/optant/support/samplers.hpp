// Draws of the common distributions for a block of replications at one step.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "optant/support/random.hpp"

namespace optant::random {

// Where a (rows, width) array of draws sits among the counters: row i is replication `first + i % period`.
struct Draws {
  Key key;
  std::uint64_t first;
  std::uint64_t step;
  std::size_t rows;
  std::size_t width;
  std::size_t period = 0;  // 0 if no two rows share their luck

  std::size_t size() const { return rows * width; }
  std::size_t distinct() const { return period && period < rows ? period : rows; }
};

void fill_uniform(const Draws& draws, double* out);
void fill_normal(const Draws& draws, double* out);

// These take one parameter per draw. Parameters must be finite and in range.
void fill_gamma(const Draws& draws, const double* shape, double* out);
void fill_beta(const Draws& draws, const double* alpha, const double* beta, double* out);
void fill_poisson(const Draws& draws, const double* mean, std::int64_t* out);
void fill_binomial(const Draws& draws, const double* trials, const double* chance, std::int64_t* out);

// A fixed discrete distribution, sampled by inversion so that similar tables give similar draws.
class Table {
 public:
  explicit Table(std::span<const double> weights);

  // Writes the positions of the drawn outcomes.
  void fill(const Draws& draws, std::int64_t* out) const;

 private:
  std::vector<double> cumulative_;
  std::vector<std::uint32_t> guide_;  // where to start searching, for each equal slice of (0, 1)
};

}  // namespace optant::random
