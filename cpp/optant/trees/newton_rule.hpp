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

  float step(const Sums& sums) const { return steps(sums, sums)[0]; }

  // The last slot of the histogram holds the missing values.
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

  // Those of two leaves, in the first two lanes.
  Sums steps(const Sums& left, const Sums& right) const {
    const Sums slopes{left[slope_sum], right[slope_sum]}, weights{left[weight_sum], right[weight_sum]};
    const Sums curvatures = simd::max(Sums{left[curvature_sum], right[curvature_sum]}, Sums{} + min_curvature_);
    return -slopes * weights / (curvatures * (weights + ridge_));
  }

  float gain(const Sums& left, const Sums& right) const {
    const Sums moves = steps(left, right);
    return -moves[0] * left[slope_sum] - moves[1] * right[slope_sum];
  }

  void scan(std::optional<NewtonSplit>& best, std::span<const Sums> histogram, const Sums& total, std::uint32_t feature,
            MissingSide side) const {
    const int slots = static_cast<int>(histogram.size()) - 1;
    float record = (best ? static_cast<float>(best->split.gain) : gain(total, total) / 2) * tie;
    Sums left = side == MissingSide::left ? histogram.back() : Sums{}, best_left{};
    int last = -1;
    for (int slot = 0; slot < slots; ++slot) {
      left += histogram[slot];
      const Sums right = total - left;
      if (left[weight_sum] < min_leaf_weight_) continue;
      if (right[weight_sum] < min_leaf_weight_) break;
      if (const float gained = gain(left, right); gained > record) {
        record = gained * tie;
        best_left = left;
        last = slot;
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
