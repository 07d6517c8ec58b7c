// The split that leaves the least loss when each side takes its own best decision (Logé 2021, equation 1.3.5).
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "optant/trees/loops.hpp"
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
      bins_.clear();
      for (int bin = 0; bin < code_count; ++bin) {
        if (histogram_[bin * width_ + losses_.columns] > 0) bins_.push_back(bin);
      }
      const bool has_missing = !bins_.empty() && bins_.back() == missing;
      improve(best, feature, has_missing ? MissingSide::right : MissingSide::absent);
      if (has_missing) {
        std::rotate(bins_.begin(), bins_.end() - 1, bins_.end());
        improve(best, feature, MissingSide::left);
      }
      for (const int bin : bins_) std::fill_n(&histogram_[bin * width_], width_, 0.0);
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
      pacer.count(width_);
    }
  }

  OPTANT_INLINE Side extend_side(int bin) {
    const double* sums = &histogram_[bin * width_];
    for (std::size_t at = 0; at < width_; ++at) running_[at] += sums[at];
    return {least_of({running_.data(), losses_.columns}), running_.back()};
  }

  // Tries each cut of `bins_`, in their present order.
  OPTANT_INLINE void improve(std::optional<Split>& best, std::uint32_t feature, MissingSide missing_side) {
    std::ranges::fill(running_, 0.0);
    for (std::size_t at = bins_.size(); at-- > 0;) right_sides_[at] = extend_side(bins_[at]);
    const double unsplit = right_sides_[0].least_loss;
    std::ranges::fill(running_, 0.0);
    for (std::size_t at = 1; at < bins_.size(); ++at) {
      const Side left = extend_side(bins_[at - 1]), right = right_sides_[at];
      // Missing values alone on the left mirror a cut that was already tried.
      if (bins_[at - 1] == missing || std::min(left.weight, right.weight) < min_leaf_weight_) continue;
      const double gain = unsplit - (left.least_loss + right.least_loss);
      if (gain > (best ? best->gain : 0) + tie * unsplit) {
        best = Split{feature, missing_side, bins_[at - 1], bins_[at], gain, left.weight, right.weight};
      }
    }
  }

  Matrix<const double> losses_;
  std::span<const double> weights_;
  double min_leaf_weight_;
  std::size_t width_;
  std::vector<double> histogram_;
  std::vector<double> running_;
  std::array<Side, code_count> right_sides_;
  std::vector<int> bins_;  // those that hold rows
};

}  // namespace optant::trees
