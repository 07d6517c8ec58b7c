// The split that leaves the least loss when each side takes its own best decision (Logé 2021, equation 1.3.5).
//
// The candidates are taken a band at a time. A band fits the registers, and its histograms for several features fit
// the cache, so a row's losses are read once for all of those features.
#pragma once

#include <array>
#include <limits>
#include <optional>
#include <vector>

#include "optant/trees/loops.hpp"
#include "optant/trees/records.hpp"
#include "optant/trees/split.hpp"

namespace optant::trees {

class LossRule {
 public:
  // losses[row][candidate] is measured from the row's own minimum, so that no sum below cancels.
  LossRule(Matrix<const double> losses, std::span<const double> weights, double min_leaf_weight, Pacer& pacer)
      : losses_(losses), weights_(weights), min_leaf_weight_(min_leaf_weight), histograms_(max_group) {
    valleys_.reserve(losses.rows);
    for (std::size_t row = 0; row < losses.rows; ++row) {
      const double* loss = losses[row];
      Valley valley{0, static_cast<std::uint32_t>(losses.columns - 1)};
      while (valley.first < valley.last && loss[valley.first + 1] <= loss[valley.first]) ++valley.first;
      while (valley.first < valley.last && loss[valley.last - 1] <= loss[valley.last]) --valley.last;
      valleys_.push_back(valley);
      pacer.count(losses.columns);
    }
  }

  template <int W>
  OPTANT_INLINE std::optional<Split> search(const Records& records, std::span<const std::uint32_t> features,
                                            Pacer& pacer) {
    Valley valley = valleys_[records[0].row()];
    for (std::size_t position = 1; position < records.size; ++position) {
      const Valley own = valleys_[records[position].row()];
      valley = {std::min(valley.first, own.first), std::max(valley.last, own.last)};
    }
    std::optional<Split> best;
    for (std::size_t done = 0; done < features.size(); done += max_group) {
      const auto group = std::span(histograms_).first(std::min(max_group, features.size() - done));
      for (std::size_t at = 0; at < group.size(); ++at) start(group[at], records, features[done + at], pacer);
      for (std::size_t first = valley.first; first <= valley.last; first += band_width) {
        accumulate<W>(group, records, first, pacer);
        for (Histogram& histogram : group) {
          for (Order& order : histogram.orders()) lower<W>(order, histogram);
          for (const Code bin : histogram.both[0].bins()) histogram.sums[bin] = {};
        }
      }
      for (Histogram& histogram : group) {
        for (const Order& order : histogram.orders()) improve(best, order, histogram);
      }
    }
    return best;
  }

 private:
  // Gains closer than this share of the node's loss are within rounding: they tie, and the first wins.
  static constexpr double tie = 1e-13;
  static constexpr std::size_t max_group = 10, band_width = 24, rows_ahead = 8;

  // The loss falls up to candidate `first` and rises from `last`, so no candidate outside them can be better.
  struct Valley {
    std::uint32_t first;
    std::uint32_t last;
  };

  struct alignas(64) Band {
    double values[band_width];
  };

  // The bins that hold rows, and the least loss found so far of those up to each, and of those from each on.
  struct Order {
    MissingSide missing_side;
    std::size_t size;
    std::array<Code, code_count> codes;
    std::array<double, code_count> up_to, from;

    std::span<const Code> bins() const { return {codes.data(), size}; }
  };

  struct Histogram {
    std::array<Band, code_count> sums;
    std::array<double, code_count> weights;
    std::uint32_t feature;
    std::array<Order, 2> both;  // with missing values last, and first

    std::span<Order> orders() { return {both.data(), both[0].missing_side == MissingSide::absent ? 1u : 2u}; }
  };

  OPTANT_INLINE void start(Histogram& histogram, const Records& records, std::uint32_t feature, Pacer& pacer) {
    histogram.feature = feature;
    histogram.weights.fill(0);
    for (std::size_t position = 0; position < records.size; ++position)
      histogram.weights[records[position].code(feature)] += weights_[records[position].row()];
    pacer.count(records.size);
    auto& [last, first] = histogram.both;
    std::size_t size = 0;
    for (int bin = 0; bin < code_count; ++bin) {
      last.codes[size] = static_cast<Code>(bin);
      size += histogram.weights[bin] > 0;
    }
    last.missing_side = histogram.weights[missing] > 0 ? MissingSide::right : MissingSide::absent;
    first.missing_side = MissingSide::left;
    std::rotate_copy(last.codes.begin(), last.codes.begin() + size - (size > 0), last.codes.begin() + size,
                     first.codes.begin());
    for (Order& order : histogram.orders()) {
      order.size = size;
      std::fill_n(order.up_to.begin(), size, std::numeric_limits<double>::infinity());
      std::fill_n(order.from.begin(), size, std::numeric_limits<double>::infinity());
    }
  }

  // A band that would pass the last candidate moves back or, in a narrow table, repeats that candidate.
  template <int W>
  OPTANT_INLINE void accumulate(std::span<Histogram> group, const Records records, std::size_t first, Pacer& pacer) {
    using Part = simd::Doubles<W>;
    const bool narrow = losses_.columns < band_width;
    first = narrow ? 0 : std::min(first, losses_.columns - band_width);
    Band padded;
    for (std::size_t position = 0; position < records.size; ++position) {
      const Record record = records[position];
      prefetch(losses_[records[std::min(position + rows_ahead, records.size - 1)].row()] + first,
               std::min(band_width, losses_.columns));
      const double weight = weights_[record.row()], *losses = losses_[record.row()] + first;
      if (narrow) {
        for (std::size_t at = 0; at < band_width; ++at) padded.values[at] = losses[std::min(at, losses_.columns - 1)];
        losses = padded.values;
      }
      Part terms[band_width / W];
      for (std::size_t part = 0; part < band_width / W; ++part)
        terms[part] = weight * simd::load<Part>(losses + part * W);
      for (Histogram& histogram : group) {
        double* sums = histogram.sums[record.code(histogram.feature)].values;
        for (std::size_t part = 0; part < band_width / W; ++part)
          simd::store(sums + part * W, simd::load<Part>(sums + part * W) + terms[part]);
      }
      pacer.count(band_width * group.size());
    }
  }

  // Adds a band to the running sums, and returns the least of them.
  template <int W>
  OPTANT_INLINE static double extend(simd::Doubles<W>* running, const Band& band) {
    using Part = simd::Doubles<W>;
    Part least = running[0] += simd::load<Part>(band.values);
    for (std::size_t part = 1; part < band_width / W; ++part)
      least = simd::min(least, running[part] += simd::load<Part>(band.values + part * W));
    return least_lane<W>(least);
  }

  template <int W>
  OPTANT_INLINE static void lower(Order& order, const Histogram& histogram) {
    simd::Doubles<W> left[band_width / W] = {}, right[band_width / W] = {};
    for (std::size_t at = 0, back = order.size; back-- > 0; ++at) {
      order.up_to[at] = simd::min(order.up_to[at], extend<W>(left, histogram.sums[order.codes[at]]));
      order.from[back] = simd::min(order.from[back], extend<W>(right, histogram.sums[order.codes[back]]));
    }
  }

  OPTANT_INLINE void improve(std::optional<Split>& best, const Order& order, const Histogram& histogram) const {
    const double unsplit = order.from[0];
    double left = 0, weight = 0;
    for (const Code bin : order.bins()) weight += histogram.weights[bin];
    for (std::size_t at = 1; at < order.size; ++at) {
      const Code last_left = order.codes[at - 1];
      left += histogram.weights[last_left];
      // Missing values alone on the left mirror a cut that was already tried.
      if (last_left == missing || std::min(left, weight - left) < min_leaf_weight_) continue;
      const double gain = unsplit - (order.up_to[at - 1] + order.from[at]);
      if (gain > (best ? best->gain : 0) + tie * unsplit)
        best = Split{histogram.feature, order.missing_side, last_left, order.codes[at], gain, left, weight - left};
    }
  }

  Matrix<const double> losses_;
  std::span<const double> weights_;
  double min_leaf_weight_;
  std::vector<Valley> valleys_;
  std::vector<Histogram> histograms_;
};

}  // namespace optant::trees
