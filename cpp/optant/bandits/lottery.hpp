// Drawing one of the arms on offer, each with a chance in proportion to its weight.
#pragma once

#include "optant/bandits/exploration.hpp"
#include "optant/bandits/lanes.hpp"
#include "optant/bandits/ranking.hpp"
#include "optant/support/exponential.hpp"

namespace optant::bandits {

template <class V>
class Lottery {
 public:
  using U = simd::WordsLike<V>;

  explicit Lottery(std::size_t arms) : running_(arms) {}

  void resize(std::size_t arms) { running_.resize(arms); }

  // Returns the total weight on offer.
  template <class Weight>
  OPTANT_INLINE V fill(const Turn<V>& turn, Weight weight) {
    V total{};
    const std::size_t arms = running_.size();
    if (turn.limited()) {
      for (std::size_t arm = 0; arm < arms; ++arm) running_.set(arm, total += weight(arm) * turn.offered(arm));
    } else {
      for (std::size_t arm = 0; arm < arms; ++arm) running_.set(arm, total += weight(arm));
    }
    return total;
  }

  OPTANT_INLINE U draw(const V& luck) const {
    const std::size_t last = running_.size() - 1;
    const V ticket = luck * running_.get(last);
    U winner{};
#pragma GCC unroll 4
    for (std::size_t arm = 0; arm < last; ++arm) winner += running_.get(arm) <= ticket ? U{} + 1 : U{};
    return winner;
  }

  // Each arm on offer is as likely, and `count` says how many there are.
  OPTANT_INLINE U draw_evenly(const Turn<V>& turn, const V& luck, V& count) {
    count = simd::splat<V>(static_cast<double>(running_.size()));
    if (!turn.limited()) return uniform_choice(luck, running_.size());
    count = fill(turn, [](std::size_t) OPTANT_KERNEL { return simd::splat<V>(1.0); });
    return draw(luck);
  }

 private:
  ByArm<V> running_;
};

// Writes each arm's share of the weight on offer. Returns false if there is none.
template <class Weight>
bool share_by_weight(const Turn<double>& turn, std::size_t arms, double* by_arm, Weight weight) {
  double total = 0;
  for (std::size_t arm = 0; arm < arms; ++arm) {
    total += by_arm[arm] = !turn.limited() || turn.offered(arm) > 0 ? weight(arm) : 0.0;
  }
  for (std::size_t arm = 0; arm < arms && total > 0; ++arm) by_arm[arm] /= total;
  return total > 0;
}

// The score, or the lowest there is for an arm that is not on offer.
template <class V>
OPTANT_INLINE V score_on_offer(const Turn<V>& turn, std::size_t arm, const V& score) {
  if (!turn.limited()) return score;
  return simd::min(score, (0.5 - turn.offered(arm)) * lowest_score);
}

template <class V, class Score>
OPTANT_INLINE V top_on_offer(const Turn<V>& turn, std::size_t arms, Score score) {
  V top = simd::splat<V>(lowest_score);
  for (std::size_t arm = 0; arm < arms; ++arm) top = simd::max(top, score_on_offer<V>(turn, arm, score(arm)));
  return top;
}

// A lottery with the weights exp(score - shift). They are kept between draws, so a new score costs one exponential.
// The shift moves to the top score whenever the total strays far from 1, so no run is too long.
template <class V>
class SoftmaxLottery {
 public:
  using U = simd::WordsLike<V>;

  explicit SoftmaxLottery(std::size_t arms) : weights_(arms), lottery_(arms) {}

  // Every score is 0.
  OPTANT_INLINE void start() {
    shift_ = V{};
    weights_.fill(1);
  }

  OPTANT_INLINE void rescore(const U& arm, const V& score) { weights_.scatter(arm, weight_of(score - shift_)); }

  template <class Score>
  OPTANT_INLINE void rescore_all(Score score) {
    for (std::size_t arm = 0; arm < weights_.size(); ++arm) weights_.set(arm, weight_of(score(arm) - shift_));
  }

  // `score(arm)` gives the scores last set.
  template <class Score>
  OPTANT_INLINE U draw(const Turn<V>& turn, const V& luck, Score score) {
    const auto weight = [&](std::size_t arm) OPTANT_KERNEL { return weights_.get(arm); };
    total_ = lottery_.fill(turn, weight);
    const V strayed = simd::max(total_ - 1e100, 1e-100 - total_);
    if (simd::at_least(strayed, V{})) {
      shift_ = strayed >= 0.0 ? top_on_offer(turn, weights_.size(), score) : shift_;
      rescore_all(score);
      total_ = lottery_.fill(turn, weight);
    }
    return lottery_.draw(luck);
  }

  // In the last draw, of an arm that was on offer.
  OPTANT_INLINE V chance(const U& arm) const { return weights_.gather(arm) / total_; }

  template <class Score>
  void chances(const Turn<V>& turn, double* by_arm, Score score) const {
    const double top = top_on_offer(turn, weights_.size(), score);
    share_by_weight(turn, weights_.size(), by_arm, [&](std::size_t arm) { return weight_of(score(arm) - top); });
  }

  void resize(std::size_t arms) {
    weights_.resize(arms);
    lottery_.resize(arms);
  }

  // The weights follow from the scores, so reading is to be followed by `rescore_all`.
  void keep(Archive& archive) {
    archive.keep("shift", shift_);
    Archive::require(std::isfinite(shift_), "shift");
  }

 private:
  // Held within 1e-130 and 1e130: far outside the totals that are drawn from.
  OPTANT_INLINE static V weight_of(const V& exponent) {
    return simd::exp(simd::min(simd::max(exponent, simd::splat<V>(-300.0)), simd::splat<V>(300.0)));
  }

  ByArm<V> weights_;
  Lottery<V> lottery_;
  V shift_;
  V total_;
};

}  // namespace optant::bandits
