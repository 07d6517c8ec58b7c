#include "optant/bandits/joint_scores.hpp"

#include <algorithm>
#include <cmath>

#include "optant/bandits/ranking.hpp"
#include "optant/beliefs/knowledge.hpp"
#include "optant/beliefs/quantiles.hpp"

namespace optant::bandits {
namespace {

using Kind = JointScore::Kind;
using simd::load;

// Below any score of an arm on offer, and above one that is barred.
constexpr double least_score = -std::numeric_limits<double>::max();
// Without a horizon, repeated measurements are planned up to this many.
constexpr double most_repeats = 1e9;

// The whole number of measurements of one alternative that scores highest for its value per measurement, to 2%.
// The value never falls, so between `low` and `high` the rate is at most value(high) / (low + 1).
template <class LogValue, class Score>
struct RateSearch {
  LogValue log_value;
  Score score;  // of the logarithm of a rate
  double rival;
  double best = least_score;

  double visit(double repeats) {
    const double value = log_value(repeats);
    best = std::max(best, score(value - std::log(repeats)));
    return value;
  }

  void search_between(double low, double high, double value_at_high) {
    const double hope = score(value_at_high - std::log(low + 1));
    if (high - low < std::max(2.0, low / 50) || !(hope > best) || hope < rival) return;
    const double middle = std::max(low + 1, std::floor(std::sqrt(low * high)));
    search_between(low, middle, visit(middle));
    search_between(middle, high, value_at_high);
  }
};

}  // namespace

JointScores::JointScores(const JointScore& score, std::size_t arms)
    : score_(score), arms_(arms), scores_(beliefs::padded(arms)), ties_(scores_.size()) {}

// score(V{}, at) scores a register's worth of arms. What is not a number counts as the least.
template <class Score>
JointScores::Arms JointScores::best_by(const double* barred, Score score) {
  return simd::dispatch([&]<int W>() OPTANT_KERNEL {
    using V = simd::Doubles<W>;
    const Score own = score;
    const double* const bars = barred;
    double* const scores = scores_.data();
    const std::size_t length = scores_.size();
    V tops = simd::splat<V>(lowest_score);
    for (std::size_t at = 0; at < length; at += W) {
      const V value = simd::max<V>(own(V{}, at), simd::splat<V>(least_score)), bar = load<V>(bars + at);
      const V offered = simd::min<V>(value, (bar + 1.0) * untried_score);
      simd::store(scores + at, offered);
      tops = simd::max(tops, offered);
    }
    double top = lowest_score;
    for (int lane = 0; lane < W; ++lane) top = std::max(top, tops[lane]);
    std::uint32_t* end = ties_.data();
    for (std::size_t at = 0; at < length; at += W) {
      simd::for_lanes(simd::at_least(load<V>(scores + at), simd::splat<V>(top)),
                      [&](int lane) OPTANT_KERNEL { *end++ = at + lane; });
    }
    return Arms(ties_.data(), end);
  });
}

JointScores::Arms JointScores::highest(const double* values, const double* barred) {
  return best_by(barred, [=]<class V>(V, std::size_t at) OPTANT_KERNEL { return load<V>(values + at); });
}

JointScores::Arms JointScores::best(const JointView& view) {
  switch (score_.kind) {
    case Kind::knowledge_gradient:
      return by_gradient(view);
    case Kind::expected_improvement:
      return by_improvement(view, view.mean[highest(view.mean, view.barred)[0]]);
    case Kind::kriging: {
      double bar = lowest_score;
      for (const std::uint32_t arm : by_interval(view, 1)) bar = std::max(bar, view.mean[arm]);
      return by_improvement(view, bar);
    }
    case Kind::interval:
      return by_interval(view, score_.z);
    case Kind::bayes_ucb:
      return by_quantile(view);
    case Kind::greedy:
      return highest(view.mean, view.barred);
    case Kind::uniform:
      return highest(view.barred, view.barred);
    default:
      return by_bonus(view);
  }
}

JointScores::Arms JointScores::by_interval(const JointView& view, double z) {
  return best_by(view.barred,
                 [z, mean = view.mean, variance = view.expected.variance.data()]<class V>(V, std::size_t at)
                     OPTANT_KERNEL { return load<V>(mean + at) + z * simd::sqrt(load<V>(variance + at)); });
}

JointScores::Arms JointScores::by_quantile(const JointView& view) {
  if (score_.each_first) {
    const Arms fewest = highest(view.novelty, view.barred);
    if (view.pulls[fewest[0]] == 0) return fewest;
  }
  if (std::exchange(quantile_step_, view.step) != view.step) {
    quantile_ = beliefs::Rarity::of(1 / std::max(view.step * score_.rarity, 2.0)).z;
  }
  return by_interval(view, quantile_);
}

// Each bonus is (plain + noisy x noise_sd) / sqrt(pulls + 1), and for UCB-V a like term over pulls + 1.
JointScores::Arms JointScores::by_bonus(const JointView& view) {
  const double log_step = std::log(view.step), plain = score_.scale.value_or(0), noisy = score_.scale ? 0 : 2;
  const double root = score_.c * (score_.kind == Kind::ucb_e ? 1 : std::sqrt(log_step));
  const bool with_variance = score_.kind == Kind::ucb_v;
  const double root_plain = with_variance ? 0 : root * plain, root_noisy = with_variance ? root : root * noisy;
  const double linear_plain = score_.linear * log_step * plain, linear_noisy = score_.linear * log_step * noisy;
  return best_by(view.barred, [=, mean = view.mean, noise_sd = view.noise_sd, novelties = view.novelty]<class V>(
                                  V, std::size_t at) OPTANT_KERNEL {
    const V sd = load<V>(noise_sd + at), novelty = load<V>(novelties + at);
    return load<V>(mean + at) + (root_plain + root_noisy * sd + (linear_plain + linear_noisy * sd) * novelty) * novelty;
  });
}

JointScores::Arms JointScores::by_improvement(const JointView& view, double bar) {
  return best_by(view.barred, [bar, mean = view.mean, variance = view.expected.variance.data()]<class V>(
                                  V, std::size_t at) OPTANT_KERNEL {
    const V sd = simd::max<V>(simd::sqrt(load<V>(variance + at)), simd::splat<V>(1e-200));
    return simd::log(sd) + beliefs::log_normal_loss<V>((load<V>(mean + at) - bar) / sd);
  });
}

template <bool Online, bool Repeated>
JointScores::Arms JointScores::by_independent_gradient(const JointView& view) {
  const auto leaders =
      beliefs::Leaders<double>::among(arms_, [&](std::size_t arm) { return view.mean[arm] + view.barred[arm]; });
  return best_by(view.barred, [leaders, means = view.mean, variances = view.expected.variance.data(),
                               noises = view.noise, left = view.left]<class V>(V, std::size_t at) OPTANT_KERNEL {
    const V mean = load<V>(means + at), variance = simd::max<V>(load<V>(variances + at), simd::splat<V>(1e-200));
    const V gap = beliefs::Leaders<V>{simd::splat<V>(leaders.first), simd::splat<V>(leaders.second)}.gap(mean);
    const beliefs::Doubt<V> doubt{simd::sqrt(variance), load<V>(noises + at) / variance};
    V repeats = simd::splat<V>(1.0);
    if constexpr (Repeated) repeats = doubt.best_repeats(gap, left > 0 ? left : most_repeats);
    if constexpr (Online) {
      const V spread = doubt.spread(repeats);
      return mean + left * simd::max<V>(spread * beliefs::normal_loss<V>(-gap / spread) / repeats, V{});
    } else if constexpr (Repeated) {
      return doubt.log_value(gap, repeats) - simd::log(repeats);
    } else {
      return doubt.log_value(gap, repeats);
    }
  });
}

JointScores::Arms JointScores::by_gradient(const JointView& view) {
  if (view.expected.matrix()) return by_correlated_gradient(view);
  if (score_.repeated) {
    return score_.online ? by_independent_gradient<true, true>(view) : by_independent_gradient<false, true>(view);
  }
  return score_.online ? by_independent_gradient<true, false>(view) : by_independent_gradient<false, false>(view);
}

beliefs::Correlated JointScores::on_offer(const JointView& view) {
  const double* matrix = view.expected.matrix();
  if (!view.limited) return {arms_, view.mean, matrix, view.noise};
  offered_.clear();
  for (auto* numbers : {&offered_means_, &offered_matrix_, &offered_noises_}) numbers->clear();
  for (std::size_t arm = 0; arm < arms_; ++arm) {
    if (view.barred[arm] == 0) offered_.push_back(arm);
  }
  for (const std::size_t arm : offered_) {
    offered_means_.push_back(view.mean[arm]);
    offered_noises_.push_back(view.noise[arm]);
    for (const std::size_t other : offered_) offered_matrix_.push_back(matrix[arm * arms_ + other]);
  }
  return {offered_.size(), offered_means_.data(), offered_matrix_.data(), offered_noises_.data()};
}

JointScores::Arms JointScores::by_correlated_gradient(const JointView& view) {
  const beliefs::Correlated belief = on_offer(view);
  const Arms found = score_.repeated ? by_correlated_rate(belief, view.left)
                     : score_.online ? workspace_.best_online(belief, view.left)
                                     : workspace_.best(belief);
  if (found.empty()) return highest(view.mean, view.barred);
  if (!view.limited) return found;
  for (std::size_t at = 0; at < found.size(); ++at) ties_[at] = offered_[found[at]];
  return {ties_.data(), found.size()};
}

JointScores::Arms JointScores::by_correlated_rate(const beliefs::Correlated& belief, double left) {
  const double most = left > 0 ? left : most_repeats;
  envelope_.set_means({belief.mean, belief.size});
  double top = least_score;
  std::size_t count = 0;
  for (std::size_t arm = 0; arm < belief.size; ++arm) {
    const double* row = belief.row(arm);
    const auto log_value = [&](double m) { return envelope_.log_gain(row, row[arm] + belief.noise[arm] / m); };
    const auto score = [&](double rate) { return score_.online ? belief.mean[arm] + left * std::exp(rate) : rate; };
    RateSearch<decltype(log_value), decltype(score)> search{log_value, score, top};
    search.search_between(0, most, search.visit(most));
    if (search.best > top) top = search.best, count = 0;
    if (search.best == top) ties_[count++] = arm;
  }
  return {ties_.data(), count};
}

}  // namespace optant::bandits
