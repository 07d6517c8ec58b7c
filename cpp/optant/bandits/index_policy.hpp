// Tries each arm once, in random order, and then pulls the arm with the highest score under an index rule.
//
// Scoring every arm also gives a ceiling on all but the winner, which rises slowly with time. While the winner's
// score stays above that ceiling it would win again, so the others are not looked at.
#pragma once

#include "optant/bandits/index_rules.hpp"
#include "optant/bandits/ranking.hpp"

namespace optant::bandits {

template <class Rule, class V>
class IndexPolicy {
 public:
  using U = simd::WordsLike<V>;

  IndexPolicy(const Rule& rule, std::size_t arms)
      : rule_(rule), arms_(arms), tallies_(arms), means_(arms), widths_(arms), untried_(arms), ranking_(arms) {}

  OPTANT_INLINE void start(random::Key key, const U& replication) {
    generator_ = random::Generator<U>::keyed(key, replication);
    tallies_.clear();
    means_.fill(lowest_score);
    untried_.fill_in_order();
    lead_ = Lead{U{}, V{}, V{}, V{}, 0};
  }

  OPTANT_INLINE U choose(std::uint64_t step) {
    const V luck = generator_.uniform();
    if (step < arms_) return take_untried(arms_ - step, luck);
    lead_.ceiling += lead_.rise;
    if (step == arms_ || simd::at_least(lead_.ceiling, lead_.score)) score_all(step, luck);
    return lead_.arm;
  }

  OPTANT_INLINE void observe(const U& arm, const V& reward) {
    const auto tally = tallies_.add(arm, reward);
    const V mean = tally.sum / tally.count;
    const V width = rule_.width(tally.count);
    means_.scatter(arm, mean);
    widths_.scatter(arm, width);
    const V score = mean + lead_.level * width;
    const auto leads = simd::to_double(arm) == simd::to_double(lead_.arm);
    lead_.score = leads ? score : lead_.score;
    lead_.ceiling = leads ? lead_.ceiling : simd::max(lead_.ceiling, score);
  }

  // The arm with the highest mean reward.
  OPTANT_INLINE U recommend() {
    return ranking_.best(arms_, generator_.uniform(), [&](std::size_t arm) OPTANT_KERNEL { return means_.get(arm); }).arm;
  }

 protected:
  OPTANT_INLINE V uniform() { return generator_.uniform(); }
  std::size_t arms() const { return arms_; }

 private:
  struct Lead {
    U arm;
    V score;    // at `level`, so no higher than it truly is
    V ceiling;  // on the scores of the other arms
    V rise;     // of the ceiling in a step
    double level;
  };

  OPTANT_INLINE U take_untried(std::size_t left, const V& luck) {
    const U place = random::pick(luck, simd::splat<U>(left));
    const U arm = untried_.gather(place);
    untried_.scatter(place, untried_.get(left - 1));
    return arm;
  }

  OPTANT_INLINE void score_all(std::uint64_t step, const V& luck) {
    const Level level = rule_.level(step + 1);
    V widest{};
    const auto best = ranking_.best(arms_, luck, [&](std::size_t arm) OPTANT_KERNEL {
      widest = simd::max(widest, widths_.get(arm));
      return means_.get(arm) + level.value * widths_.get(arm);
    });
    // The margin outweighs rounding, so that skipping never changes a choice.
    const V margin = 1e-14 * (simd::abs(best.score) + level.value * widest);
    lead_ = {best.arm, best.score, best.runner_up, level.growth * widest + margin, level.value};
  }

  Rule rule_;
  std::size_t arms_;
  Tallies<V> tallies_;
  ByArm<V> means_;
  ByArm<V> widths_;
  ByArm<U> untried_;
  Ranking<V> ranking_;
  random::Generator<U> generator_;
  Lead lead_;
};

}  // namespace optant::bandits
