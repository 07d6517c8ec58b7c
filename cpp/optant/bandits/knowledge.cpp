// Only arms on offer count as rivals, so an arm that was removed distracts from none. Pending choices narrow a belief
// as if their rewards were just what it expects. Offline scores are logarithms, so tiny values still rank.
#include "optant/bandits/knowledge.hpp"

#include "optant/bandits/averaging.hpp"
#include "optant/bandits/backlog.hpp"
#include "optant/bandits/belief_table.hpp"
#include "optant/beliefs/knowledge.hpp"

namespace optant::bandits {

namespace {

using beliefs::Doubt;
using beliefs::Leaders;
using Score = Valuation::Score;

template <class One>
struct Knowledge : Valuation {
  using Belief = One;

  Priors<One> priors;
};

template <class V>
OPTANT_INLINE beliefs::NormalMean<V> narrowed(const beliefs::NormalMean<V>& belief, const V& pending) {
  const V ratio = belief.sd / belief.noise_sd;
  return {belief.mean, belief.sd / simd::sqrt<V>(1.0 + pending * ratio * ratio), belief.noise_sd};
}

template <class V>
OPTANT_INLINE beliefs::Beta<V> narrowed(const beliefs::Beta<V>& belief, const V& pending) {
  const V growth = 1.0 + pending / (belief.alpha + belief.beta);
  return {belief.alpha * growth, belief.beta * growth};
}

template <class Settings, class V>
class KnowledgePolicy {
 public:
  using U = simd::WordsLike<V>;
  using Belief = typename Settings::Belief;

  KnowledgePolicy(const Settings& settings, const Shape& shape)
      : settings_(settings),
        horizon_(shape.horizon),
        beliefs_(shape.arms),
        backlog_(shape.arms),
        means_(shape.arms),
        inverse_spreads_(shape.arms),
        log_spreads_(shape.arms),
        scores_(shape.arms),
        ranking_(shape.arms) {
    settings.priors.check(shape.arms);
  }

  OPTANT_INLINE void start(random::Key key, const U& replication) {
    generator_ = random::Generator<U>::keyed(key, replication);
    backlog_.clear();
    for (std::size_t arm = 0; arm < arms(); ++arm) beliefs_.set(arm, settings_.priors.of(arm));
    revise_all();
  }

  OPTANT_INLINE U choose(const Turn<V>& turn) {
    book();
    score_all(turn);
    return backlog_.add(best_on_offer(turn, generator_.uniform(), scores_));
  }

  OPTANT_INLINE void observe(const Outcome<V>& outcome) {
    if (!backlog_.answered_at_once(outcome)) {
      book();
      if (outcome.was_pending()) backlog_.remove(outcome.arm);
    }
    beliefs_.learn(outcome.arm, outcome.reward);
    revise(outcome.arm);
  }

  OPTANT_INLINE U recommend(const Turn<V>& turn) {
    return best_on_offer(turn, random::Generator<U>(generator_).uniform(), means_);
  }

  void chances(const Turn<V>& turn, double* by_arm) {
    book();
    score_all(turn);
    const double top = top_on_offer(turn, arms(), [&](std::size_t arm) { return scores_.get(arm); });
    share_by_weight(turn, arms(), by_arm, [&](std::size_t arm) { return scores_.get(arm) == top ? 1.0 : 0.0; });
  }

  void abandon(std::size_t arm) {
    book();
    backlog_.remove(arm);
    revise(arm);
  }

  void renew(std::size_t arm) {
    const Belief& prior = settings_.priors.of_new_arm();
    book();
    if (arm == arms()) {
      beliefs_.resize(arm + 1);
      backlog_.resize(arm + 1);
      for (ByArm<V>* values : {&means_, &inverse_spreads_, &log_spreads_, &scores_}) values->resize(arm + 1);
      ranking_ = Ranking<V>(arm + 1);
    }
    beliefs_.set(arm, prior);
    revise(arm);
  }

  void keep(Archive& archive) {
    book();
    archive.keep("generator", generator_);
    beliefs_.keep(archive);
    backlog_.keep(archive);
    revise_all();
  }

 private:
  static constexpr bool is_beta = std::is_same_v<Belief, beliefs::Beta<double>>;

  std::size_t arms() const { return means_.size(); }

  OPTANT_INLINE U best_on_offer(const Turn<V>& turn, const V& luck, const ByArm<V>& values) {
    const auto offered = [&](std::size_t arm) OPTANT_KERNEL { return score_on_offer<V>(turn, arm, values.get(arm)); };
    return ranking_.best(arms(), luck, offered).arm;
  }

  OPTANT_INLINE auto expected(std::size_t arm) const {
    return backlog_.booked() == 0 ? beliefs_.get(arm) : narrowed(beliefs_.get(arm), backlog_.get(arm));
  }

  OPTANT_INLINE void book() {
    if (backlog_.book()) revise(backlog_.latest());
  }

  OPTANT_INLINE void revise_all() {
    for (std::size_t arm = 0; arm < arms(); ++arm) revise(U{} + arm);
  }

  OPTANT_INLINE void revise(const U& arm) {
    const auto belief = beliefs_.gather(arm);
    means_.scatter(arm, belief.estimate());
    if constexpr (!is_beta) {
      const auto doubt = Doubt<V>::of(backlog_.booked() == 0 ? belief : narrowed(belief, backlog_.gather(arm)));
      // Endless measurements spread the mean as widely as the belief.
      // Not `flag ? lanes : others`: for AVX-512, GCC 12 may apply the flag to the first lane alone.
      const V spread = doubt.spread(simd::splat<V>(settings_.score == Score::knowledge_gradient ? 1.0 : INFINITY));
      inverse_spreads_.scatter(arm, 1.0 / spread);
      log_spreads_.scatter(arm, simd::log(spread));
    }
  }

  // A lone arm has no rival, and a damaged file may hold anything, so whatever is not a number is made one.
  template <class ScoreOf>
  OPTANT_INLINE void score_each(ScoreOf score) {
    for (std::size_t arm = 0, end = arms(); arm < end; ++arm) {
      scores_.set(arm, simd::max<V>(score(arm, means_.get(arm)), simd::splat<V>(unknown_mean)));
    }
  }

  OPTANT_INLINE void score_all(const Turn<V>& turn) {
    const auto offered = [&](std::size_t arm) OPTANT_KERNEL { return score_on_offer<V>(turn, arm, means_.get(arm)); };
    const auto leaders = Leaders<V>::among(arms(), offered);
    const double left = turn.step < horizon_ ? static_cast<double>(horizon_ - turn.step) : 0.0;
    if (settings_.repeated) return score_repeats(leaders, left);
    if constexpr (is_beta) {
      score_trials(turn, leaders, left);
    } else if (settings_.score != Score::knowledge_gradient) {
      const auto sd = [&](std::size_t arm) OPTANT_KERNEL { return expected(arm).sd; };
      const bool kriging = settings_.score == Score::kriging;
      const V bar = kriging ? beliefs::mean_of_highest_reach<V>(arms(), offered, sd) : leaders.first;
      score_each([&](std::size_t arm, const V& mean) OPTANT_KERNEL {
        return log_spreads_.get(arm) + beliefs::log_normal_loss<V>((mean - bar) * inverse_spreads_.get(arm));
      });
    } else if (settings_.online) {
      score_each([&](std::size_t arm, const V& mean) OPTANT_KERNEL {
        const V inverse = inverse_spreads_.get(arm);
        return mean + left * beliefs::normal_loss<V>(-leaders.gap(mean) * inverse) / inverse;
      });
    } else {
      score_each([&](std::size_t arm, const V& mean) OPTANT_KERNEL {
        return log_spreads_.get(arm) + beliefs::log_normal_loss_below<V>(leaders.gap(mean) * inverse_spreads_.get(arm));
      });
    }
  }

  // No more measurements are planned than there are choices left. A Beta belief is taken for a normal one here.
  OPTANT_INLINE V log_best_rate(std::size_t arm, const V& gap, double left) const {
    const auto doubt = Doubt<V>::of(expected(arm));
    return doubt.log_rate(gap, doubt.best_repeats(gap, left > 0 ? left : 1e100));
  }

  OPTANT_INLINE void score_repeats(const Leaders<V>& leaders, double left) {
    score_each([&](std::size_t arm, const V& mean)
                   OPTANT_KERNEL { return log_best_rate(arm, leaders.gap(mean), left); });
    if (!settings_.online) return;
    score_each([&](std::size_t arm, const V& mean) OPTANT_KERNEL {
      return mean + left * simd::exp(simd::max(scores_.get(arm), simd::splat<V>(-700.0)));
    });
  }

  // Where one trial is worth nothing, the logarithm of the best rate stands in. It is negative, so it ranks lower.
  OPTANT_INLINE void score_trials(const Turn<V>& turn, const Leaders<V>& leaders, double left) {
    score_each([&](std::size_t arm, const V& mean)
                   OPTANT_KERNEL { return beliefs::one_trial_value(expected(arm), mean, leaders.rival_of(mean)); });
    if (settings_.online) {
      return score_each([&](std::size_t arm, const V& mean) OPTANT_KERNEL { return mean + left * scores_.get(arm); });
    }
    const auto offered = [&](std::size_t arm) OPTANT_KERNEL { return score_on_offer<V>(turn, arm, scores_.get(arm)); };
    if (!simd::at_least(V{}, Leaders<V>::among(arms(), offered).first)) return;
    score_each([&](std::size_t arm, const V& mean) OPTANT_KERNEL {
      const V value = scores_.get(arm), rate = log_best_rate(arm, leaders.gap(mean), left);
      return value > 0.0 ? value : rate;
    });
  }

  Settings settings_;
  std::uint64_t horizon_;
  BeliefTable<Belief, V> beliefs_;
  Backlog<V> backlog_;
  ByArm<V> means_;
  // Normal beliefs only. The spread is that of the next move of the mean or, for the other scores, of the belief.
  ByArm<V> inverse_spreads_;
  ByArm<V> log_spreads_;
  ByArm<V> scores_;
  Ranking<V> ranking_;
  random::Generator<U> generator_;
};

template <class One>
std::shared_ptr<Rule> knowledge_rule(std::span<const double> priors, Valuation valuation) {
  return rule_of<KnowledgePolicy>(Knowledge<One>{valuation, Priors<One>::from_parts(priors)});
}

}  // namespace

std::shared_ptr<Rule> normal_knowledge(std::span<const double> priors, Valuation valuation) {
  return knowledge_rule<beliefs::NormalMean<double>>(priors, valuation);
}

std::shared_ptr<Rule> beta_knowledge(std::span<const double> priors, bool online, bool repeated) {
  return knowledge_rule<beliefs::Beta<double>>(priors, {Score::knowledge_gradient, online, repeated});
}

}  // namespace optant::bandits
