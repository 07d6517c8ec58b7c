// The mean of many curves, and the sum of squared deviations from it, point by point.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace optant::bandits {

struct CurveMoments {
  double count = 0;
  std::vector<double> mean;
  std::vector<double> squares;

  explicit CurveMoments(std::size_t points = 0) : mean(points), squares(points) {}

  // Welford's update.
  void add(std::span<const double> curve) {
    const double share = 1 / ++count;
    for (std::size_t at = 0; at < curve.size(); ++at) {
      const double gap = curve[at] - mean[at];
      mean[at] += gap * share;
      squares[at] += gap * gap * (1 - share);
    }
  }

  // Chan, Golub and LeVeque's update.
  void add(const CurveMoments& other) {
    const double share = other.count / (count + other.count);
    const double weight = count * share;
    for (std::size_t at = 0; at < mean.size(); ++at) {
      const double gap = other.mean[at] - mean[at];
      mean[at] += gap * share;
      squares[at] += other.squares[at] + gap * gap * weight;
    }
    count += other.count;
  }
};

}  // namespace optant::bandits
