// The expected rise of the highest of several lines: E max (mean + slope Z) - max mean, for a standard normal Z.
//
// It is the sum over the corners z of the lines' upper envelope of (change of slope) x normal_loss(-|z|): Frazier,
// Powell and Dayanik (2009). The means are sorted once. Taken in that order, a line can reach the envelope only if its
// slope is the highest or the lowest so far, so no set of slopes needs sorting.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace optant::beliefs {

// Slopes are given as covariances with an outcome: slope = covariance / sqrt(variance). A variance of 0 gains nothing.
class Envelope {
 public:
  // Below this, gains lose digits to underflow and must be compared in logarithms.
  static constexpr double smallest_gain = 1e-200;

  // At least one mean.
  void set_means(std::span<const double> means);

  double gain(const double* covariances, double variance);
  double log_gain(const double* covariances, double variance);

  // At least the gain, unless that is below `smallest_gain`. It is usually within a fifth of it, and much cheaper.
  double bound(const double* covariances, double variance) const;

 private:
  void find_corners(const double* covariances);
  void add_side(const double* covariances, const std::uint32_t* ranks, std::size_t count, double sign);

  std::vector<std::uint32_t> order_;         // from the highest mean down
  std::vector<double> ranked_gaps_;          // below the highest mean, in that order
  std::vector<double> gaps_, closeness_;     // by alternative: the gap and its inverse
  std::vector<std::uint32_t> highs_, lows_;  // the ranks whose slopes set a record
  std::vector<double> hull_slopes_, hull_gaps_;
  std::vector<double> turns_, drops_;  // at each corner, the change of covariance and of mean
  std::size_t corners_ = 0;
};

}  // namespace optant::beliefs
