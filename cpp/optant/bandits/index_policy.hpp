// Tries each arm once, in random order, and then pulls the arm with the highest score under an index rule.
//
// An arm that is not pulled gains score only slowly, so one look at it gives a ceiling for some time. While the
// last winner stays above the others' ceiling, nothing else is scored. When it does not, a shortlist is scored,
// as long as its best stays above the ceiling of the rest. Neither shortcut ever changes a choice.
#pragma once

#include "optant/bandits/index_rules.hpp"
#include "optant/bandits/lanes.hpp"
#include "optant/bandits/ranking.hpp"
#include "optant/bandits/shortlist.hpp"

namespace optant::bandits {

template <class Rule, class V>
class IndexPolicy {
 public:
  using U = simd::WordsLike<V>;

  IndexPolicy(const Rule& rule, const Shape& shape) : IndexPolicy(rule, shape.arms) {}
  IndexPolicy(const Rule& rule, std::size_t arms)
      : rule_(rule), arms_(arms), tallies_(arms), indices_(arms), untried_(arms), ranking_(arms), shortlist_(arms) {}

  OPTANT_INLINE void start(random::Key key, const U& replication) {
    generator_ = random::Generator<U>::keyed(key, replication);
    tallies_.clear();
    indices_.means.fill(lowest_score);
    untried_.fill_in_order();
    shortlist_.discard();
    widest_due_ = 0;
    lead_ = Lead{U{}, U{}, V{}, V{}, V{}, V{}, 0};
  }

  OPTANT_INLINE U choose(const Turn<V>& turn) {
    const std::uint64_t step = turn.step;
    const V luck = generator_.uniform();
    if (step < arms_) return take_untried(arms_ - step, luck);
    lead_.drift += lead_.rise;
    if (step == arms_ || simd::at_least(lead_.rival + lead_.drift, lead_.score)) find_lead(step, luck);
    return lead_.arm;
  }

  OPTANT_INLINE void observe(const Outcome<V>& outcome) {
    const U arm = outcome.arm;
    const V reward = outcome.reward;
    const auto tally = tallies_.add(arm, reward);
    const V mean = tally.sum / tally.count;
    const V width = rule_.width(tally.count);
    indices_.scatter(arm, mean, width);

    const V score = index_score(mean, width, lead_.level);
    // Another arm than the leader is pulled only to explore.
    const V strayed = simd::to_double(arm ^ lead_.arm);
    lead_.score = strayed > 0.0 ? lead_.score : score;
    lead_.rival = simd::max(lead_.rival, strayed > 0.0 ? score : lead_.rival);
    if (shortlist_.size() == 0) return;
    shortlist_.listed().scatter(lead_.seat, mean, width);
    if (simd::below(V{}, strayed)) shortlist_.discard();
  }

  // The arm with the highest mean reward.
  OPTANT_INLINE U recommend(const Turn<V>&) {
    const auto mean = [&](std::size_t arm) OPTANT_KERNEL { return indices_.means.get(arm); };
    return ranking_.best(arms_, generator_.uniform(), mean).arm;
  }

  void chances(const Turn<V>&, double*) { throw std::logic_error("not live"); }
  void abandon(std::size_t) { throw std::logic_error("not live"); }
  void renew(std::size_t) { throw std::logic_error("not live"); }
  void keep(Archive&) { throw std::logic_error("not live"); }

 protected:
  OPTANT_INLINE V uniform() { return generator_.uniform(); }
  std::size_t arms() const { return arms_; }

 private:
  using Best = typename Ranking<V>::Best;

  // With no more arms than this, a shortlist does not repay its upkeep.
  static constexpr std::size_t few_arms = 40;

  // Scores are at `level`, that of the step at which the lead was found. True ones are no lower.
  struct Lead {
    U arm;
    U seat;  // in the shortlist
    V score;
    V rival;  // no other arm scores higher
    V drift;  // or has gained more than this since
    V rise;   // of the drift in a step
    double level;
  };

  OPTANT_INLINE U take_untried(std::size_t left, const V& luck) {
    const U place = uniform_choice(luck, left);
    const U arm = untried_.gather(place);
    untried_.scatter(place, untried_.get(left - 1));
    return arm;
  }

  OPTANT_INLINE void find_lead(std::uint64_t step, const V& luck) {
    if (step >= widest_due_) find_widest(step);
    const Level level = rule_.level(step + 1);
    const bool few = arms_ <= few_arms;
    const Best best = few ? best_of(indices_, arms_, level.value, luck) : best_listed(level.value, luck);
    const U arm = few ? best.arm : shortlist_.arm_in(best.arm);
    const V rise = level.growth * widest_ + rounding(best.score, level.value);
    lead_ = {arm, best.arm, best.score, best.runner_up, V{}, rise, level.value};
  }

  OPTANT_INLINE Best best_of(const Indices<V>& indices, std::size_t count, double level, const V& luck) {
    return ranking_.best(count, luck, [&](std::size_t at) OPTANT_KERNEL { return indices.score(at, level); });
  }

  OPTANT_INLINE Best best_listed(double level, const V& luck) {
    for (bool fresh = shortlist_.size() == 0;; fresh = true) {
      if (fresh) shortlist_.draw_up(indices_, level);
      const Best best = best_of(shortlist_.listed(), shortlist_.size(), level, luck);
      const V ceiling = shortlist_.ceiling(level, widest_);
      if (fresh || !simd::at_least(ceiling + rounding(best.score, level), best.score)) {
        return {best.arm, best.score, simd::max(best.runner_up, ceiling)};
      }
    }
  }

  // More than rounding can add to a score near this one.
  OPTANT_INLINE V rounding(const V& score, double level) const { return 1e-14 * (simd::abs(score) + level * widest_); }

  // Widths only shrink, so an old answer still bounds them.
  OPTANT_INLINE void find_widest(std::uint64_t step) {
    widest_ = V{};
    for (std::size_t arm = 0; arm < arms_; ++arm) widest_ = simd::max(widest_, indices_.widths.get(arm));
    widest_due_ = 2 * step;
  }

  Rule rule_;
  std::size_t arms_;
  Tallies<V> tallies_;
  Indices<V> indices_;
  ByArm<U> untried_;
  Ranking<V> ranking_;
  Shortlist<V> shortlist_;
  random::Generator<U> generator_;
  Lead lead_;
  V widest_;
  std::uint64_t widest_due_;
};

}  // namespace optant::bandits
