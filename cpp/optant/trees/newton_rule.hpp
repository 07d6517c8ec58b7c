// The split whose two Newton steps lower a sum of parabolas the most.
#pragma once

#include <algorithm>
#include <optional>

#include "optant/support/simd.hpp"
#include "optant/trees/split.hpp"

namespace optant::trees {

// Weighted sums over rows. The fourth lane is padding.
using Sums = simd::Vector<float, 4>;
enum SumLane { slope_sum, curvature_sum, weight_sum };

struct NewtonSplit {
  Split split;
  Sums left;
  Sums right;
};

class NewtonRule {
 public:
  // Rounding could leave a light leaf without curvature, so it counts for at least a millionth of the `total_weight`.
  NewtonRule(double min_leaf_weight, double ridge, double total_weight)
      : min_leaf_weight_(static_cast<float>(min_leaf_weight)),
        ridge_(static_cast<float>(ridge)),
        min_curvature_(static_cast<float>(1e-6 * total_weight)) {}

  float step(const Sums& sums) const { return steps(across(sums, sums, sums, sums))[0]; }

  // The last slot of the histogram holds the missing values, and its size is a multiple of 4.
  void improve(std::optional<NewtonSplit>& best, std::span<const Sums> histogram, const Sums& total,
               std::uint32_t feature) const {
    const bool has_missing = holds_rows(histogram.back(), total);
    scan(best, histogram, total, feature, has_missing ? MissingSide::right : MissingSide::absent);
    if (has_missing) scan(best, histogram, total, feature, MissingSide::left);
  }

 private:
  // Gains within this ratio tie and the first wins, so that rounding does not choose the split.
  static constexpr float tie = 1.0001f;

  // A histogram that is the difference of two others has specks of rounding in its empty slots.
  static bool holds_rows(const Sums& slot, const Sums& total) {
    return slot[weight_sum] > std::min(1e-5f * total[weight_sum], 1e-2f);
  }

  // Four leaves, one to a lane.
  struct Leaves {
    Sums slopes;
    Sums curvatures;
    Sums weights;
  };

  static Leaves across(const Sums& a, const Sums& b, const Sums& c, const Sums& d) {
    const auto lane = [&](SumLane at) { return Sums{a[at], b[at], c[at], d[at]}; };
    return {lane(slope_sum), lane(curvature_sum), lane(weight_sum)};
  }

  Sums steps(const Leaves& leaves) const {
    const Sums curvatures = simd::max(leaves.curvatures, Sums{} + min_curvature_);
    return -leaves.slopes * leaves.weights / (curvatures * (leaves.weights + ridge_));
  }

  Sums gains(const Leaves& leaves) const { return -steps(leaves) * leaves.slopes; }

  void scan(std::optional<NewtonSplit>& best, std::span<const Sums> histogram, const Sums& total, std::uint32_t feature,
            MissingSide side) const {
    const int slots = static_cast<int>(histogram.size()) - 1;
    const Leaves all = across(total, total, total, total);
    float record = (best ? static_cast<float>(best->split.gain) : gains(all)[0]) * tie;
    Sums sum = side == MissingSide::left ? histogram.back() : Sums{}, best_left{};
    int last = -1;
    for (int first = 0; first < slots && total[weight_sum] - sum[weight_sum] >= min_leaf_weight_; first += 4) {
      const Sums a = sum + histogram[first], b = a + histogram[first + 1], c = b + histogram[first + 2];
      sum = c + histogram[first + 3];
      const Leaves left = across(a, b, c, sum);
      const Leaves right{all.slopes - left.slopes, all.curvatures - left.curvatures, all.weights - left.weights};
      const Sums gained = gains(left) + gains(right);
      const auto better = (gained > record) & (simd::min(left.weights, right.weights) >= min_leaf_weight_);
      const auto halves = simd::bit_cast<simd::Words<2>>(better);
      if ((halves[0] | halves[1]) == 0) continue;
      for (int lane = 0; lane < std::min(4, slots - first); ++lane) {
        if (!better[lane] || gained[lane] <= record) continue;
        record = gained[lane] * tie;
        best_left = Sums{left.slopes[lane], left.curvatures[lane], left.weights[lane]};
        last = first + lane;
      }
    }
    if (last < 0) return;
    int next = last + 1;
    while (next < slots && !holds_rows(histogram[next], total)) ++next;
    const Sums right = total - best_left;
    best = {
        {feature, side, last, next < slots ? next : missing, record / tie, best_left[weight_sum], right[weight_sum]},
        best_left,
        right};
  }

  float min_leaf_weight_;
  float ridge_;
  float min_curvature_;
};

}  // namespace optant::trees
