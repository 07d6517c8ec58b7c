// The split that removes the most weighted variance from the responses.
//
// With S the sum of w (r - the node's mean) over the left rows, that is W |S|^2 / (W_left W_right).
#pragma once

#include "optant/trees/records.hpp"
#include "optant/trees/split.hpp"

namespace optant::trees {

class VarianceRule {
 public:
  explicit VarianceRule(double min_leaf_weight) : min_leaf_weight_(static_cast<float>(min_leaf_weight)) {}

  OPTANT_INLINE std::optional<Split> search(const Records& records, std::span<const std::uint32_t> features,
                                            Pacer& pacer) {
    std::optional<Split> best;
    while (!features.empty()) {
      const std::size_t group = std::min(features.size(), max_group);
      if (group == 1) accumulate<1>(records, features.data());
      if (group == 2) accumulate<2>(records, features.data());
      if (group == 3) accumulate<3>(records, features.data());
      if (group == 4) accumulate<4>(records, features.data());
      for (std::size_t slot = 0; slot < group; ++slot) {
        Histogram& histogram = histograms_[slot];
        const std::span<Code> bins = histogram.occupancy.take(bin_list_);
        improve_split(best, features[slot], bins, [&](std::span<const Code> order, double to_beat) OPTANT_KERNEL {
          return find_cut(histogram, order, static_cast<float>(to_beat));
        });
        for (const Code bin : bins) simd::store(&histogram.sums[bin], Lanes{});
      }
      pacer.count(group * records.size);
      features = features.subspan(group);
    }
    return best;
  }

 private:
  // This many histograms fit in the fastest cache, and share one pass over the rows.
  static constexpr std::size_t max_group = 4;
  // Gains within this ratio tie and the first wins, so that the order of rounding does not choose the split.
  static constexpr float tie = 1.0001f;

  struct Histogram {
    std::array<Chunk, code_count> sums{};
    Occupancy occupancy;
  };

  template <int Group>
  OPTANT_INLINE void accumulate(const Records records, const std::uint32_t* features) {
    std::size_t feature[Group];
    std::copy_n(features, Group, feature);
    // Measuring from one of the node's own rows keeps float32 precise, and makes equal rows gain exactly nothing.
    Lanes origin = records[0].responses();
    origin[weight_lane] = -1;
    for (std::size_t position = 0; position < records.size; ++position) {
      const Record record = records[position];
      const Lanes term = (record.responses() - origin) * record.weight();
#pragma GCC unroll 4
      for (int slot = 0; slot < Group; ++slot) {
        const Code code = record.code(feature[slot]);
        Chunk* sum = &histograms_[slot].sums[code];
        simd::store(sum, simd::load<Lanes>(sum) + term);
        histograms_[slot].occupancy.mark(code);
      }
    }
  }

  OPTANT_INLINE std::optional<Cut> find_cut(const Histogram& histogram, std::span<const Code> bins, float to_beat) {
    Lanes total{};
    for (std::size_t at = 0; at < bins.size(); ++at) {
      total += simd::load<Lanes>(&histogram.sums[bins[at]]);
      simd::store(&left_sums_[at], total);
    }
    // Cuts are scored eight at a time. The padding leaves nothing on the right, so it is never chosen.
    for (std::size_t at = 0; at < 7; ++at) simd::store(&left_sums_[bins.size() + at], total);
    const float weight = total[weight_lane];
    const Lanes mean = total / weight;
    Lanes largest{};
    for (std::size_t at = 0; at + 1 < bins.size(); at += 8) {
      const Lanes gains = eight_gains(&left_sums_[at], mean, weight);
      simd::store(&gains_[at], gains);
      largest = simd::max(largest, gains);
    }
    float gain = 0;
    for (int lane = 0; lane < 8; ++lane) gain = std::max(gain, largest[lane]);
    if (!(gain > to_beat * tie)) return std::nullopt;
    std::size_t at = 0;
    while (gains_[at] * tie < gain) ++at;
    const float left = left_sums_[at].lanes[weight_lane];
    return Cut{at + 1, gain, left, weight - left};
  }

  // The gains up to the factor W, which all of a node's splits share.
  OPTANT_INLINE Lanes eight_gains(const Chunk* sums, const Lanes& mean, float weight) const {
    Lanes terms[8];
    for (int cut = 0; cut < 8; ++cut) {
      const Lanes sum = simd::load<Lanes>(sums + cut), excess = sum - mean * sums[cut].lanes[weight_lane];
      terms[cut] = shuffle<0, 1, 2, 3, 4, 5, 6, 15>(excess * excess, sum);
    }
    // A transposition that adds up the seven squares of each cut on the way, and sets its weight aside.
    Lanes halves[2][2];
    for (int half = 0; half < 2; ++half) {
      Lanes low[2], high[2];
      for (int at = 0; at < 2; ++at) {
        const Lanes &a = terms[4 * half + 2 * at], &b = terms[4 * half + 2 * at + 1];
        low[at] = shuffle<0, 8, 1, 9, 4, 12, 5, 13>(a, b);
        high[at] = shuffle<2, 10, 3, 11, 6, 14, 7, 15>(a, b);
      }
      halves[half][0] = shuffle<0, 1, 8, 9, 4, 5, 12, 13>(low[0], low[1]) +
                        shuffle<2, 3, 10, 11, 6, 7, 14, 15>(low[0], low[1]) +
                        shuffle<0, 1, 8, 9, 4, 5, 12, 13>(high[0], high[1]);
      halves[half][1] = shuffle<2, 3, 10, 11, 6, 7, 14, 15>(high[0], high[1]);
    }
    const Lanes squares = shuffle<0, 1, 2, 3, 8, 9, 10, 11>(halves[0][0] + halves[0][1], halves[1][0] + halves[1][1]) +
                          shuffle<4, 5, 6, 7, 12, 13, 14, 15>(halves[0][0], halves[1][0]);
    const Lanes left = shuffle<4, 5, 6, 7, 12, 13, 14, 15>(halves[0][1], halves[1][1]), right = weight - left;
    return simd::min(left, right) >= min_leaf_weight_ ? squares / (left * right) : Lanes{};
  }

  // The lanes of `a` are numbered 0 to 7, and those of `b` 8 to 15.
  template <int... Lane>
  OPTANT_INLINE static Lanes shuffle(const Lanes& a, const Lanes& b) {
#if defined(__clang__)
    return __builtin_shufflevector(a, b, Lane...);
#else
    return __builtin_shuffle(a, b, simd::Vector<int, 8>{Lane...});
#endif
  }

  float min_leaf_weight_;
  std::array<Histogram, max_group> histograms_;
  std::array<Chunk, code_count + 8> left_sums_;
  std::array<float, code_count> gains_;
  std::array<Code, code_count> bin_list_;
};

}  // namespace optant::trees
