// The split that leaves the least loss when each side takes its own best decision (Logé 2021, equation 1.3.5).
#pragma once

#include <vector>

#include "optant/trees/records.hpp"
#include "optant/trees/split.hpp"

namespace optant::trees {

class LossRule {
 public:
  // losses[row][candidate] is measured from the row's own minimum, so that no sum below cancels.
  LossRule(Matrix<const double> losses, std::span<const double> weights, double min_leaf_weight)
      : losses_(losses),
        weights_(weights),
        min_leaf_weight_(min_leaf_weight),
        width_(losses.columns + 1),
        histogram_(code_count * width_),
        running_(width_) {}

  OPTANT_INLINE std::optional<Split> search(const Records& records, std::span<const std::uint32_t> features,
                                            Pacer& pacer) {
    std::optional<Split> best;
    for (const std::uint32_t feature : features) {
      accumulate(records, feature, pacer);
      const std::span<Code> bins = occupancy_.take(bin_list_);
      improve_split(best, feature, bins, [&](std::span<const Code> order, double to_beat) OPTANT_KERNEL {
        return find_cut(order, to_beat);
      });
      for (const Code bin : bins) std::fill_n(&histogram_[bin * width_], width_, 0.0);
    }
    return best;
  }

 private:
  // Gains closer than this share of the node's loss are within rounding: they tie, and the first wins.
  static constexpr double tie = 1e-13;

  struct Side {
    double least_loss;
    double weight;
  };

  // A bin holds the summed loss of each candidate, and then the weight.
  OPTANT_INLINE void accumulate(const Records& records, std::uint32_t feature, Pacer& pacer) {
    for (std::size_t position = 0; position < records.size; ++position) {
      const Record record = records[position];
      const double weight = weights_[record.row()], *losses = losses_[record.row()];
      double* sums = &histogram_[record.code(feature) * width_];
      for (std::size_t candidate = 0; candidate < losses_.columns; ++candidate)
        sums[candidate] += weight * losses[candidate];
      sums[losses_.columns] += weight;
      occupancy_.mark(record.code(feature));
      pacer.count(width_);
    }
  }

  OPTANT_INLINE Side extend_side(Code bin) {
    const double* sums = &histogram_[bin * width_];
    for (std::size_t at = 0; at < width_; ++at) running_[at] += sums[at];
    return {least_of({running_.data(), losses_.columns}), running_.back()};
  }

  OPTANT_INLINE std::optional<Cut> find_cut(std::span<const Code> bins, double to_beat) {
    std::ranges::fill(running_, 0.0);
    for (std::size_t at = bins.size(); at-- > 0;) right_sides_[at] = extend_side(bins[at]);
    const double unsplit = right_sides_[0].least_loss;
    std::ranges::fill(running_, 0.0);
    std::optional<Cut> best;
    for (std::size_t at = 1; at < bins.size(); ++at) {
      const Side left = extend_side(bins[at - 1]), right = right_sides_[at];
      const double gain = unsplit - (left.least_loss + right.least_loss);
      if (std::min(left.weight, right.weight) < min_leaf_weight_ || gain <= to_beat + tie * unsplit) continue;
      best = Cut{at, gain, left.weight, right.weight};
      to_beat = gain;
    }
    return best;
  }

  Matrix<const double> losses_;
  std::span<const double> weights_;
  double min_leaf_weight_;
  std::size_t width_;
  std::vector<double> histogram_;
  std::vector<double> running_;
  Occupancy occupancy_;
  std::array<Side, code_count> right_sides_;
  std::array<Code, code_count> bin_list_;
};

}  // namespace optant::trees
