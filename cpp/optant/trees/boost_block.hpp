// A run of rows that one thread sends down a growing tree, and sums into histograms of its own.
//
// Rows never move. Each keeps its place in the tree in a byte: 1 is the root, and p has the children 2p and 2p + 1.
#pragma once

#include <array>
#include <memory>

#include "optant/support/generator.hpp"
#include "optant/trees/boost.hpp"
#include "optant/trees/loops.hpp"
#include "optant/trees/newton_rule.hpp"

namespace optant::trees {

template <class T>
using ByPlace = std::array<T, 2 << max_boosted_depth>;

struct Branch {
  std::uint8_t place;
  Node node;
};

class BoostBlock {
 public:
  BoostBlock(const Parabolas& data, std::size_t begin, std::size_t end, std::span<double> steps)
      : columns_{data.columns.data + begin, data.columns.rows, data.columns.columns},
        steps_(steps.subspan(begin, end - begin)),
        taught_(std::clamp(data.slopes.size(), begin, end) - begin),
        terms_(std::make_unique_for_overwrite<Sums[]>(taught_)),
        sample_(std::make_unique_for_overwrite<std::uint32_t[]>(taught_)),
        chosen_(std::make_unique_for_overwrite<std::uint32_t[]>(taught_)),
        places_(steps_.size()) {
    std::ranges::fill(steps_, 0);
    for (std::size_t row = 0, at = begin; row < taught_; ++row, ++at) {
      const double weight = data.weights[at];
      terms_[row] = Sums{static_cast<float>(weight * data.slopes[at]), static_cast<float>(weight * data.curvatures[at]),
                         static_cast<float>(weight)};
    }
  }

  // Puts every row at the root, and draws each into the tree's sample with the chance `share`.
  void start_tree(std::uint64_t state, double share) {
    std::ranges::fill(places_, 1);
    const auto limit = static_cast<unsigned>(std::ceil(share * 256));
    std::size_t count = 0;
    for (std::size_t first = 0; first < taught_; first += 8) {
      std::uint64_t bits = random::split_mix(state);
      for (std::size_t row = first; row < std::min(first + 8, taught_); ++row, bits >>= 8) {
        sample_[count] = static_cast<std::uint32_t>(row);
        count += (bits & 255) < limit;
      }
    }
    sampled_ = count;
  }

  void descend(std::span<const Branch> branches) {
    simd::dispatch([&]<int W>() OPTANT_KERNEL {
      for (const auto [place, node] : branches) {
        const Code* __restrict codes = columns_[node.column() / 2];
        std::uint8_t* __restrict places = places_.data();
        const Code shift = node.column() % 2, threshold = node.threshold();
        for (std::size_t row = 0, rows = places_.size(); row < rows; ++row) {
          const auto child = static_cast<std::uint8_t>(2 * place + (static_cast<Code>(codes[row] + shift) > threshold));
          places[row] = places[row] == place ? child : places[row];
        }
      }
    });
  }

  // Sums the sampled rows at each place whose offset is not negative: a histogram per feature, from that offset.
  void accumulate(const ByPlace<std::int64_t>& offsets, std::size_t size, std::span<const std::uint32_t> features,
                  std::size_t slots, Pacer pacer) {
    histograms_.assign(size, Sums{});
    std::size_t count = 0;
    for (const std::uint32_t row : std::span(sample_.get(), sampled_)) {
      chosen_[count] = row;
      count += offsets[places_[row]] >= 0;
    }
    for (std::size_t first = 0; first < features.size(); first += max_group) {
      add<max_group>({chosen_.get(), count}, offsets, features.subspan(first), slots, &histograms_[first * slots]);
      pacer.count(count * max_group);
    }
  }

  std::span<const Sums> histograms() const { return histograms_; }

  // Moves each row by its leaf's value, along its parabola.
  void finish_tree(const ByPlace<double>& values) {
    ByPlace<float> singles;
    std::ranges::copy(values, singles.begin());
    for (std::size_t row = 0; row < taught_; ++row) {
      const std::uint8_t place = places_[row];
      steps_[row] += values[place];
      terms_[row][slope_sum] += terms_[row][curvature_sum] * singles[place];
    }
    for (std::size_t row = taught_; row < steps_.size(); ++row) steps_[row] += values[places_[row]];
  }

 private:
  // This many features share one pass over the rows.
  static constexpr std::size_t max_group = 5;

  template <std::size_t Group>
  void add(std::span<const std::uint32_t> rows, const ByPlace<std::int64_t>& offsets,
           std::span<const std::uint32_t> features, std::size_t slots, Sums* histograms) const {
    if constexpr (Group > 1) {
      if (features.size() < Group) return add<Group - 1>(rows, offsets, features, slots, histograms);
    }
    const Code* codes[Group];
    for (std::size_t at = 0; at < Group; ++at) codes[at] = columns_[features[at]];
    const Sums* terms = terms_.get();
    const std::uint8_t* places = places_.data();
    for (const std::uint32_t row : rows) {
      const Sums term = terms[row];
      Sums* histogram = histograms + offsets[places[row]];
#pragma GCC unroll 8
      for (std::size_t at = 0; at < Group; ++at, histogram += slots) histogram[codes[at][row] & (slots - 1)] += term;
    }
  }

  Matrix<const Code> columns_;
  std::span<double> steps_;
  std::size_t taught_;  // the rows that have a parabola
  std::size_t sampled_ = 0;
  std::unique_ptr<Sums[]> terms_;
  std::unique_ptr<std::uint32_t[]> sample_, chosen_;
  std::vector<std::uint8_t> places_;
  std::vector<Sums> histograms_;
};

}  // namespace optant::trees
