// The split that removes the most weighted variance from the responses.
//
// Most nodes are small, and scanning 255 bins would cost them more than reading their rows. So each node spreads a few
// slots over the codes that it holds. Resolution returns as splits narrow that range.
#pragma once

#include <array>
#include <optional>

#include "optant/trees/gains.hpp"
#include "optant/trees/loops.hpp"
#include "optant/trees/split.hpp"

namespace optant::trees {

class VarianceRule {
 public:
  explicit VarianceRule(double min_leaf_weight) : min_leaf_weight_(static_cast<float>(min_leaf_weight)) {}

  OPTANT_INLINE std::optional<Split> search(const Records& records, double weight, std::size_t depth,
                                            std::span<const std::uint32_t> features, Pacer& pacer) {
    const int slots = slots_for(weight, depth);
    ranges_.reset(records);
    std::optional<Split> best;
    for (auto feature = features.begin(); feature != features.end();) {
      int group = 0;
      for (; feature != features.end() && group < max_group; ++feature) {
        const CodeRange range = weight < large ? ranges_.of(records, *feature) : CodeRange{0, missing - 1, true};
        if (range.high + range.has_missing > range.low) histograms_[group++].start(*feature, range, slots);
        pacer.count(records.size);
      }
      accumulate<max_group>(records, group);
      for (Histogram& histogram : std::span(histograms_).first(group)) {
        histogram.range.has_missing = histogram.sums[histogram.slots].lanes[weight_lane] > 0;
        for (int pass = 0; pass <= int{histogram.range.has_missing}; ++pass) improve(best, histogram, pass == 1);
      }
    }
    return best;
  }

 private:
  // This many histograms share one pass over the rows.
  static constexpr int max_group = 8;
  // Gains within this ratio tie and the first wins, so that the order of rounding does not choose the split.
  static constexpr float tie = 1.0001f;

  // A node of this weight outgrows the cache. Searching every bin costs it less than a pass to find its ranges.
  static constexpr double large = 16384;

  // The top of a small tree is searched bin by bin: it has few nodes, and few later splits to mend a blurred threshold.
  static int slots_for(double weight, std::size_t depth) {
    if (weight >= 4096) return weight < large ? 128 : code_count;
    return depth < 4 ? code_count : weight < 64 ? 16 : weight < 512 ? 32 : 64;
  }

  // The slot of a code is (code - low) * scale / 256. Missing values have the slot after the last.
  struct Histogram {
    std::array<Chunk, code_count + 1> sums;
    std::array<std::uint16_t, code_count> offset_of;  // a code's slot, in bytes
    std::uint32_t feature;
    CodeRange range;
    int slots;  // a multiple of 8
    int scale;

    OPTANT_INLINE void start(std::uint32_t of_feature, CodeRange of_range, int most_slots) {
      feature = of_feature;
      range = of_range;
      const int span = range.high - range.low + 1;
      slots = std::min(most_slots, (span + 7) / 8 * 8);
      scale = std::min(256, 256 * slots / span);
      const auto step = static_cast<std::uint16_t>(scale);
      auto scaled = static_cast<std::uint16_t>(-range.low * scale);
      for (std::uint16_t& offset : offset_of) {
        offset = static_cast<std::uint16_t>((scaled >> 8) * sizeof(Chunk));
        scaled += step;
      }
      offset_of[missing] = static_cast<std::uint16_t>(slots * sizeof(Chunk));
      for (int slot = 0; slot <= slots; ++slot) simd::store(&sums[slot], Lanes{});
    }

    int first_code(int slot) const { return range.low + (256 * slot + scale - 1) / scale; }
  };

  template <int Group>
  OPTANT_INLINE void accumulate(const Records records, int group) {
    if constexpr (Group > 1) {
      if (group < Group) return accumulate<Group - 1>(records, group);
    }
    if (group == 0) return;
    std::size_t feature[Group];
    for (int at = 0; at < Group; ++at) feature[at] = histograms_[at].feature;
    // Measuring from one of the node's own rows keeps float32 precise, and makes equal rows gain exactly nothing.
    Lanes origin = records[0].responses();
    origin[weight_lane] = -1;
    for (std::size_t position = 0; position < records.size; ++position) {
      const Record record = records[position];
      const Lanes term = (record.responses() - origin) * record.weight();
      // Every slot is looked up before any is written, or each look-up would wait on the store before it.
      std::size_t offsets[Group];
#pragma GCC unroll 8
      for (int at = 0; at < Group; ++at) offsets[at] = histograms_[at].offset_of[record.code(feature[at])];
#pragma GCC unroll 8
      for (int at = 0; at < Group; ++at) {
        std::byte* sum = reinterpret_cast<std::byte*>(&histograms_[at].sums) + offsets[at];
        simd::store(sum, simd::load<Lanes>(sum) + term);
      }
    }
  }

  OPTANT_INLINE void improve(std::optional<Split>& best, const Histogram& histogram, bool missing_left) {
    const int slots = histogram.slots;
    const auto missing_sum = simd::load<Lanes>(&histogram.sums[slots]);
    Lanes total = missing_left ? missing_sum : Lanes{};
    for (int slot = 0; slot < slots; ++slot) {
      total += simd::load<Lanes>(&histogram.sums[slot]);
      simd::store(&left_sums_[slot], total);
    }
    if (!missing_left) total += missing_sum;
    const float weight = total[weight_lane];
    const Lanes mean = total / weight;
    Lanes largest{};
    for (int slot = 0; slot < slots; slot += 8) {
      const Lanes gains = eight_gains(&left_sums_[slot], mean, weight, min_leaf_weight_);
      simd::store(&gains_[slot], gains);
      largest = simd::max(largest, gains);
    }
    const float gain = largest_lane(largest);
    if (!(gain > (best ? best->gain * tie : 0))) return;

    int last = 0;
    while (gains_[last] * tie < gain) ++last;
    int next = last + 1;
    while (next < slots && histogram.sums[next].lanes[weight_lane] == 0) ++next;
    const auto side = missing_left                  ? MissingSide::left
                      : histogram.range.has_missing ? MissingSide::right
                                                    : MissingSide::absent;
    const float left = left_sums_[last].lanes[weight_lane];
    best = Split{histogram.feature,
                 side,
                 histogram.first_code(last + 1) - 1,
                 next < slots ? histogram.first_code(next) : missing,
                 gain,
                 left,
                 weight - left};
  }

  float min_leaf_weight_;
  CodeRanges ranges_;
  std::array<Histogram, max_group> histograms_;
  std::array<Chunk, code_count> left_sums_;
  std::array<float, code_count> gains_;
};

}  // namespace optant::trees
