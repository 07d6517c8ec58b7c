// Tries each arm once, in random order, and then pulls the arm with the highest score under an index rule.
//
// Scoring every arm also gives a ceiling on all but the winner, which rises slowly with time. While the winner's
// score stays above that ceiling it would win again, so the others are not looked at.
#pragma once

#include <numeric>
#include <vector>

#include "optant/bandits/index_rules.hpp"
#include "optant/bandits/scores.hpp"
#include "optant/beliefs/tally.hpp"

namespace optant::bandits {

template <class V>
OPTANT_INLINE V index_score(const V& mean, const V& width, double level) {
  return mean + level * width;
}

// The two largest values that each lane has seen.
template <class V>
struct TopTwo {
  V first;
  V second;

  OPTANT_INLINE void add(const V& value) {
    second = simd::max(second, simd::min(first, value));
    first = simd::max(first, value);
  }

  OPTANT_INLINE TopTwo<double> overall() const {
    if constexpr (simd::is_scalar<V>) {
      return *this;
    } else {
      const auto firsts = simd::halves(first);
      const auto seconds = simd::halves(second);
      TopTwo<decltype(firsts.low)> folded{firsts.low, simd::max(seconds.low, seconds.high)};
      folded.add(firsts.high);
      return folded.overall();
    }
  }
};

template <class Rule>
class IndexPolicy {
 public:
  IndexPolicy(const Rule& rule, std::size_t arms)
      : rule_(rule),
        arms_(arms),
        tallies_(arms),
        means_(simd::padded(arms), lowest_score),
        widths_(simd::padded(arms)),
        scores_(arms),
        untried_(arms) {}

  void start(random::Key key, std::uint64_t replication) {
    generator_.start(key, replication);
    tallies_.clear();
    std::fill_n(means_.begin(), arms_, lowest_score);
    std::iota(untried_.begin(), untried_.end(), 0);
    lead_ = {};
  }

  template <int W>
  OPTANT_INLINE std::size_t choose(std::uint64_t step) {
    if (lead_.score > lead_.ceiling + lead_.rise * static_cast<std::int64_t>(step - lead_.since)) return lead_.arm;
    return step < arms_ ? take_untried(arms_ - step) : score_all<W>(step);
  }

  OPTANT_INLINE void observe(std::size_t arm, double reward) {
    const auto tally = tallies_.add(arm, reward);
    const double mean = means_[arm] = tally.sum / tally.count;
    const double width = widths_[arm] = rule_.width(tally.count);
    const double score = index_score(mean, width, lead_.level);
    if (arm == lead_.arm) {
      lead_.score = score;
    } else {
      lead_.ceiling = std::max(lead_.ceiling, score);
    }
  }

  // The arm with the highest mean reward.
  template <int W>
  OPTANT_INLINE std::size_t recommend() {
    return scores_.best<W>(arms_, generator_, [&](std::size_t arm) { return means_[arm]; });
  }

  random::Generator& generator() { return generator_; }

 private:
  // Scores are at the level of the step `since`. A width never grows, so no score rises by more than `rise` a step.
  struct Lead {
    std::size_t arm = std::numeric_limits<std::size_t>::max();
    double score = lowest_score;
    double ceiling = lowest_score;
    double rise = 0;
    double level = 0;
    std::uint64_t since = 0;
  };

  std::size_t take_untried(std::size_t left) {
    return std::exchange(untried_[generator_.below(left)], untried_[left - 1]);
  }

  template <int W>
  OPTANT_INLINE std::size_t score_all(std::uint64_t step) {
    using V = simd::Doubles<W>;
    const Level level = rule_.level(step + 1);
    TopTwo<V> lanes{simd::splat<V>(lowest_score), simd::splat<V>(lowest_score)};
    V widest{};
    const double* means = means_.data();
    const double* widths = widths_.data();
    double* scores = &scores_[0];
    for (std::size_t arm = 0, end = arms_; arm < end; arm += W) {
      const V width = simd::load<V>(widths + arm);
      const V score = index_score(simd::load<V>(means + arm), width, level.value);
      simd::store(scores + arm, score);
      lanes.add(score);
      widest = simd::max(widest, width);
    }
    const TopTwo<double> top = lanes.overall();
    const std::size_t arm = scores_.position_of<W>(top.first, arms_, generator_);
    lead_ = {arm, top.first, top.second, level.growth * simd::largest(widest), level.value, step};
    return arm;
  }

  Rule rule_;
  std::size_t arms_;
  beliefs::Tallies tallies_;
  std::vector<double> means_;
  std::vector<double> widths_;
  Scores scores_;
  std::vector<std::size_t> untried_;
  random::Generator generator_;
  Lead lead_;
};

}  // namespace optant::bandits
