#include "optant/beliefs/envelope.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "optant/beliefs/normal_loss.hpp"

namespace optant::beliefs {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr std::size_t group = simd::max_width;

// The same order of additions at every width.
OPTANT_INLINE double sum_of_group(const double* x) {
  return ((x[0] + x[1]) + (x[2] + x[3])) + ((x[4] + x[5]) + (x[6] + x[7]));
}

// The sum of turn x f(-drop / turn) over whole groups, with drops scaled by `spread`.
template <int W>
OPTANT_INLINE double sum_over_corners(const double* turns, const double* drops, std::size_t count, double spread) {
  using V = simd::Doubles<W>;
  double sums[group] = {};
  for (std::size_t first = 0; first < count; first += group) {
    for (std::size_t at = 0; at < group; at += W) {
      const V turn = simd::load<V>(turns + first + at), drop = simd::load<V>(drops + first + at);
      simd::store(sums + at, simd::load<V>(sums + at) + turn * normal_loss<V>(drop * -spread / turn));
    }
  }
  return sum_of_group(sums);
}

template <class V>
OPTANT_INLINE double highest_lane(const V& lanes) {
  if constexpr (simd::width_of<V> == 2) {
    return std::max(lanes[0], lanes[1]);
  } else {
    using Half = simd::Doubles<simd::width_of<V> / 2>;
    const auto halves = simd::bit_cast<std::array<Half, 2>>(lanes);
    return highest_lane(simd::max(halves[0], halves[1]));
  }
}

// Covers [0, size) with whole vectors, the last of which may overlap the one before. Needs size >= W.
template <int W, class Visit>
OPTANT_INLINE void cover(std::size_t size, Visit visit) {
  for (std::size_t at = 0; at + W < size; at += W) visit(at);
  visit(size - W);
}

}  // namespace

void Envelope::set_means(std::span<const double> means) {
  const std::size_t size = means.size();
  order_.resize(size);
  for (auto* ranks : {&highs_, &lows_}) ranks->resize(size + group);
  for (auto* values : {&ranked_gaps_, &gaps_, &closeness_, &hull_slopes_, &hull_gaps_, &turns_, &drops_})
    values->resize(size + group);

  std::iota(order_.begin(), order_.end(), 0u);
  std::sort(order_.begin(), order_.end(),
            [&](std::uint32_t a, std::uint32_t b) { return means[a] > means[b] || (means[a] == means[b] && a < b); });
  for (std::size_t rank = 0; rank < size; ++rank) {
    const std::uint32_t arm = order_[rank];
    ranked_gaps_[rank] = gaps_[arm] = means[order_[0]] - means[arm];
    closeness_[arm] = std::min(1 / gaps_[arm], std::numeric_limits<double>::max());
  }
}

// The corners on one side of 0, from lines whose slopes, times `sign`, rise as their means fall.
OPTANT_INLINE void Envelope::add_side(const double* covariances, const std::uint32_t* ranks, std::size_t count,
                                      double sign) {
  double *slopes = hull_slopes_.data(), *gaps = hull_gaps_.data();
  double *turns = turns_.data() + corners_, *drops = drops_.data() + corners_;
  slopes[0] = sign * covariances[order_[0]];
  gaps[0] = 0;
  std::size_t top = 0;
  for (std::size_t next = 0; next < count; ++next) {
    const double slope = sign * covariances[order_[ranks[next]]], gap = ranked_gaps_[ranks[next]];
    while (top > 0 && (gap - gaps[top]) * turns[top - 1] <= drops[top - 1] * (slope - slopes[top])) --top;
    turns[top] = slope - slopes[top];
    drops[top] = gap - gaps[top];
    ++top;
    slopes[top] = slope;
    gaps[top] = gap;
  }
  corners_ += top;
}

void Envelope::find_corners(const double* covariances) {
  const std::size_t size = order_.size();
  const std::uint32_t* order = order_.data();
  std::uint32_t *highs = highs_.data(), *lows = lows_.data();
  double high = covariances[order[0]], low = high;
  const auto note = [&](std::size_t rank) {
    const double slope = covariances[order[rank]];
    *highs = *lows = static_cast<std::uint32_t>(rank);
    highs += slope > high;
    lows += slope < low;
    high = simd::max(slope, high);
    low = simd::min(slope, low);
  };
  std::size_t rank = 0;
  for (; rank + group <= size; rank += group) {
    using Pair = simd::Doubles<2>;
    const auto pair = [&](std::size_t at) {
      return Pair{covariances[order[rank + at]], covariances[order[rank + at + 1]]};
    };
    const Pair a = pair(0), b = pair(2), c = pair(4), d = pair(6);
    const Pair most = simd::max(simd::max(a, b), simd::max(c, d)), least = simd::min(simd::min(a, b), simd::min(c, d));
    if ((simd::at_least(simd::splat<Pair>(high), most) & simd::at_least(least, simd::splat<Pair>(low))) == 3) continue;
#pragma GCC unroll 8
    for (std::size_t at = 0; at < group; ++at) note(rank + at);
  }
  for (; rank < size; ++rank) note(rank);

  corners_ = 0;
  add_side(covariances, highs_.data(), highs - highs_.data(), 1);
  add_side(covariances, lows_.data(), lows - lows_.data(), -1);
  std::fill_n(turns_.data() + corners_, group, 1.0);
  std::fill_n(drops_.data() + corners_, group, infinity);
}

double Envelope::gain(const double* covariances, double variance) {
  if (!(variance > 0)) return 0;
  find_corners(covariances);
  const double spread = std::sqrt(variance);
  return simd::dispatch([&]<int W>() OPTANT_KERNEL {
    return sum_over_corners<W>(turns_.data(), drops_.data(), corners_, spread) / spread;
  });
}

double Envelope::log_gain(const double* covariances, double variance) {
  if (!(variance > 0)) return -infinity;
  if (const double plain = gain(covariances, variance); plain >= smallest_gain) return std::log(plain);
  const double spread = std::sqrt(variance);
  double* terms = drops_.data();
  double largest = -infinity, sum = 0;
  for (std::size_t at = 0; at < corners_; ++at) {
    const double distance = std::min(drops_[at] / turns_[at] * spread, 1e155);
    terms[at] = std::log(turns_[at]) + log_normal_loss_below(distance);
    largest = std::max(largest, terms[at]);
  }
  if (largest == -infinity) return largest;
  for (std::size_t at = 0; at < corners_; ++at) sum += terms[at] - largest > -40 ? std::exp(terms[at] - largest) : 0;
  return largest + std::log(sum) - std::log(spread);
}

// On each side the envelope is 0 up to its first corner, and convex. So it lies below its chords between any knots
// from there on, and beyond the last knot it rises no faster than the steepest line.
double Envelope::bound(const double* covariances, double variance) const {
  const std::size_t size = order_.size();
  if (!(variance > 0)) return 0;
  if (size < group) return infinity;
  const double spread = std::sqrt(variance), per_spread = 1 / spread, leader = covariances[order_[0]];
  return simd::dispatch([&]<int W>() OPTANT_KERNEL {
    using V = simd::Doubles<W>;
    V high{}, low{}, soonest_high{}, soonest_low{};
    cover<W>(size, [&](std::size_t at) OPTANT_KERNEL {
      const V slope = simd::load<V>(covariances + at) - leader, pace = slope * simd::load<V>(closeness_.data() + at);
      high = simd::max(high, slope);
      low = simd::min(low, slope);
      soonest_high = simd::max(soonest_high, pace);
      soonest_low = simd::min(soonest_low, pace);
    });
    const double steepest[2] = {highest_lane(high), highest_lane<V>(-low)};
    const double pace[2] = {highest_lane(soonest_high), highest_lane<V>(-soonest_low)};

    // The knots are in units of z / spread. The density falls faster further out, so there they lie closer.
    constexpr int chords = 3;
    constexpr double steps[chords + 1] = {0, 1.3, 3.0, 5.6};
    double knots[2][chords + 1], stride[2];
    for (int side = 0; side < 2; ++side) {
      const double first = simd::min(spread / simd::abs(pace[side]), 40.0);
      stride[side] = (first + 2) * spread;
      for (int k = 0; k <= chords; ++k) knots[side][k] = first * per_spread + steps[k] * (1 / stride[side]);
    }
    V heights[2][chords] = {};
    cover<W>(size, [&](std::size_t at) OPTANT_KERNEL {
      const V slope = simd::load<V>(covariances + at) - leader, gap = simd::load<V>(gaps_.data() + at);
#pragma GCC unroll 4
      for (int k = 0; k < chords; ++k) {
        heights[0][k] = simd::max<V>(heights[0][k], slope * knots[0][k + 1] - gap);
        heights[1][k] = simd::max<V>(heights[1][k], slope * -knots[1][k + 1] - gap);
      }
    });

    double turns[group], losses[group];
#pragma GCC unroll 2
    for (int side = 0; side < 2; ++side) {
      double height = 0, slope = 0;
#pragma GCC unroll 4
      for (int k = 0; k < chords; ++k) {
        const double next = highest_lane(heights[side][k]);
        const double chord = (next - height) * stride[side] * (1 / (steps[k + 1] - steps[k]));
        turns[4 * side + k] = chord - slope;
        height = next;
        slope = chord;
      }
      turns[4 * side + chords] = steepest[side] - slope;
      for (int k = 0; k <= chords; ++k) losses[4 * side + k] = knots[side][k] * -spread;
    }
    for (std::size_t at = 0; at < group; at += W)
      simd::store(losses + at, simd::load<V>(turns + at) * normal_loss(simd::load<V>(losses + at)));
    constexpr double margin_for_rounding = 1 + 1e-6;
    return sum_of_group(losses) * per_spread * margin_for_rounding;
  });
}

}  // namespace optant::beliefs
