// Only the mean less the sure reward matters, so one backward induction finds the point at which to leave.
//
// With that difference x, the gain per step is G(x) = max(0, (1 - discount) x + discount E G'(x + move Z)). Each G is
// held on an even grid that starts at its kink, where the trapezoid rule errs only at that end.
#include <algorithm>
#include <numbers>
#include <vector>

#include "optant/beliefs/gittins.hpp"

namespace optant::beliefs {
namespace {

constexpr double points_per_move = 4;  // at least, and under twice that
constexpr double kernel_reach = 7;
constexpr double last_weight = 1e-6;

// The bonus over the first move is smooth in ln(weight), and level beyond these ends.
constexpr double least_log = -17, most_log = 28, knot_gap = 0.25;
constexpr int stencil = 8;

// Gregory's weights for the first points of an even grid.
constexpr auto end_weights = [] {
  constexpr std::array gregory{1. / 2,       1. / 12,      1. / 24,          19. / 720,       3. / 160,
                               863. / 60480, 275. / 24192, 33953. / 3628800, 8183. / 1036800, 3250433. / 479001600};
  std::array<double, gregory.size()> weights;
  weights.fill(1);
  for (int order = 0; order < std::ssize(gregory); ++order) {
    double binomial = 1;
    for (int at = 0; at <= order; ++at) {
      weights[at] -= gregory[order] * binomial;
      binomial *= (at - order) / (at + 1.0);
    }
  }
  return weights;
}();

// The standard deviation of the change that one reward makes to the mean.
double move_at(double weight) { return 1 / (std::sqrt(weight) * std::sqrt(weight + 1)); }

class Gain {
 public:
  // With nothing more to learn, G(x) = max(0, x).
  Gain(double discount, double move) : discount_(discount), gap_(move / (1.5 * points_per_move)) { weigh_end(); }

  // The root of the gain one step earlier. That is convex and rising, so Newton's method is safe.
  double earlier_kink(double move) const {
    double x = std::min(kink_, 0.0);
    for (int round = 0; round < 100; ++round) {
      const int centre = place_of(x), reach = reach_of(move);
      double mean = 0, slope = 0;
      for (int at = std::max(centre - reach, 0); at <= centre + reach; ++at) {
        const double z = (point(at) - x) / move, term = weighted(at) * chance(z, move);
        mean += term;
        slope += term * z / move;
      }
      const double step = ((1 - discount_) * x + discount_ * mean) / (1 - discount_ + discount_ * slope);
      x -= step;
      if (std::abs(step) < 1e-6 * move) break;
    }
    return x;
  }

  void step_back(double move) {
    const double kink = earlier_kink(move);
    const int centre = place_of(kink), reach = reach_of(move), first = centre - reach;
    const int count = (static_cast<int>(values_.size()) - first + block - 1) / block * block;
    kernel_.resize(2 * reach + 1);
    for (int at = 0; at <= 2 * reach; ++at) kernel_[at] = discount_ * chance((point(first + at) - kink) / move, move);
    padded_.resize(count + 2 * reach);
    for (int at = 0; at < std::ssize(padded_); ++at) padded_[at] = first + at < 0 ? 0 : weighted(first + at);
    convolve(count);

    kink_ = kink;
    for (int at = 0; at < count; ++at) values_[at] += (1 - discount_) * point(at);
    while (!values_.empty() && values_.back() - point(values_.size() - 1) < 1e-9 * move) values_.pop_back();
    for (; 2 * gap_ * points_per_move <= move; gap_ *= 2) {
      for (std::size_t at = 0; 2 * at < values_.size(); ++at) values_[at] = values_[2 * at];
      values_.resize((values_.size() + 1) / 2);
    }
    weigh_end();
  }

 private:
  static constexpr int sums = 4, block = sums * simd::max_width;

  double point(int at) const { return kink_ + at * gap_; }
  int place_of(double x) const { return static_cast<int>(std::lround((x - kink_) / gap_)); }
  int reach_of(double move) const { return static_cast<int>(kernel_reach * move / gap_) + 1; }
  double weighted(int at) const { return at < std::ssize(values_) ? values_[at] : point(at); }

  double chance(double z, double move) const {
    return std::exp(-0.5 * z * z) * (gap_ / move * std::numbers::inv_sqrtpi / std::numbers::sqrt2);
  }

  void weigh_end() {
    while (values_.size() < end_weights.size()) values_.push_back(point(values_.size()));
    for (std::size_t at = 0; at < end_weights.size(); ++at) values_[at] *= end_weights[at];
  }

  void convolve(int count) {
    values_.resize(count);
    simd::dispatch([&]<int W>() OPTANT_KERNEL {
      using V = simd::Doubles<W>;
      for (int at = 0; at < count; at += sums * W) {
        V totals[sums] = {};
        const double* from = padded_.data() + at;
        for (const double weight : kernel_) {
#pragma GCC unroll 4
          for (int sum = 0; sum < sums; ++sum) totals[sum] += weight * simd::load<V>(from + sum * W);
          ++from;
        }
#pragma GCC unroll 4
        for (int sum = 0; sum < sums; ++sum) simd::store(values_.data() + at + sum * W, totals[sum]);
      }
    });
  }

  double discount_, gap_, kink_ = 0;
  std::vector<double> values_;  // G times the rule's weights; beyond them G(x) = x
  std::vector<double> kernel_, padded_;
};

}  // namespace

double GittinsTable::normal_knot(int knot) {
  if (const double known = knots_[knot].load(std::memory_order_relaxed); known != 0) return known;
  const double weight = std::exp(least_log + (knot - stencil / 2 + 1) * knot_gap);
  const int horizon = 2 + static_cast<int>(std::log(last_weight) / std::log(discount_));
  Gain gain(discount_, move_at(weight + horizon));
  for (int pulls = horizon; pulls > 0; --pulls) gain.step_back(move_at(weight + pulls));
  const double moves = -gain.earlier_kink(move_at(weight)) / move_at(weight);
  knots_[knot].store(moves, std::memory_order_relaxed);
  return moves;
}

double GittinsTable::normal_bonus(double weight) {
  static_assert((most_log - least_log) / knot_gap + stencil <= std::tuple_size_v<decltype(knots_)>);
  if (discount_ == 0 || !(weight > 0)) return 0;
  const double place = (std::clamp(std::log(weight), least_log, most_log) - least_log) / knot_gap;
  const int first = static_cast<int>(place);
  const double offset = place - first + (stencil / 2 - 1);
  double moves = 0;
  for (int at = 0; at < stencil; ++at) {
    double over = 1, under = 1;
    for (int other = 0; other < stencil; ++other) {
      over *= other == at ? 1 : offset - other;
      under *= other == at ? 1 : at - other;
    }
    if (over != 0) moves += over / under * normal_knot(first + at);
  }
  return moves * move_at(weight);
}

}  // namespace optant::beliefs
