// A joint normal belief about several alternatives, on plain arrays: its update, and its knowledge gradients.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "optant/beliefs/envelope.hpp"

namespace optant::beliefs {

// `covariance` is symmetric, size x size, row after row. `noise` has each alternative's noise variance, 0 or more.
struct Correlated {
  std::size_t size;
  const double* mean;
  const double* covariance;
  const double* noise;

  const double* row(std::size_t arm) const { return covariance + arm * size; }
  double outcome_variance(std::size_t arm) const { return row(arm)[arm] + noise[arm]; }
};

// Holds only scratch space, so one serves any number of beliefs of any size, on one thread.
class CorrelatedWorkspace {
 public:
  // Learns in place that `arm` gave `reward`, with noise of variance `noise`. The covariance stays exactly symmetric,
  // no variance falls below 0, and an alternative that is known exactly learns nothing. A reward equal to the mean
  // changes the covariance alone.
  void update(std::size_t size, double* mean, double* covariance, std::size_t arm, double reward, double noise);

  // Every knowledge gradient, or its logarithm.
  void gradients(const Correlated& belief, bool log, double* out);

  // The alternatives that tie for the largest knowledge gradient, in rising order, valid until the next call.
  // Only those whose `available` is not 0 compete; null offers all.
  std::span<const std::uint32_t> best(const Correlated& belief, const std::uint8_t* available = nullptr);

  // The same for mean + weight x knowledge gradient, with a weight of 0 or more.
  std::span<const std::uint32_t> best_online(const Correlated& belief, double weight,
                                             const std::uint8_t* available = nullptr);

 private:
  template <class Bound, class Score>
  double search(std::size_t size, const std::uint8_t* available, Bound bound, Score score);

  Envelope envelope_;
  std::vector<double> column_;
  std::vector<std::uint32_t> arms_;
  std::vector<std::pair<double, std::uint32_t>> hopes_;
};

}  // namespace optant::beliefs
