// EXP3 (Auer, Cesa-Bianchi, Freund and Schapire, 2002). A choice's note is its chance, which weights its reward.
//
// An arm's gain is the sum of its weighted rewards. For each round that it missed it is credited with
// (gain + 1) / (rounds on offer + 1), so that an arm which is new, or seldom on offer, competes on its rate.
// An outcome that was not chosen is a round with only that arm on offer.
#pragma once

#include <bit>
#include <optional>

#include "optant/bandits/averaging.hpp"

namespace optant::bandits {

struct Exp3 {
  std::optional<double> gamma;
  double scale;
};

// In its tallies, the sum is the gain, and the count is the rounds on offer less `open_rounds_`.
template <class Settings, class V>
class Exp3Policy : public Averaging<V> {
 public:
  using U = simd::WordsLike<V>;

  Exp3Policy(const Settings& rule, const Shape& shape)
      : Averaging<V>(shape.arms), rule_(rule), softmax_(shape.arms), evenly_(shape.arms) {}

  OPTANT_INLINE void start(random::Key key, const U& replication) {
    Averaging<V>::start(key, replication);
    softmax_.start();
    rounds_ = open_rounds_ = 0;
    uneven_ = false;
    set_rates();
  }

  OPTANT_INLINE U choose(const Turn<V>& turn, V& chance) {
    const auto scores = [&](std::size_t arm) OPTANT_KERNEL { return score(arm); };
    // While no arm has missed a round, a score moves only with its arm's reward or with the rate.
    if (uneven_ || std::has_single_bit(rounds_)) softmax_.rescore_all(scores);
    const V luck = this->generator_.uniform();
    V on_offer;
    const U any = evenly_.draw_evenly(turn, luck, on_offer);
    const U arm = epsilon_choice(softmax_.draw(turn, luck, scores), any, this->generator_.uniform(), gamma_);
    chance = (1 - gamma_) * softmax_.chance(arm) + gamma_ / on_offer;

    if (turn.limited()) {
      auto& offers = this->tallies_.counts;
      for (std::size_t at = 0; at < this->arms(); ++at) offers.set(at, offers.get(at) + turn.offered(at));
      uneven_ = true;
    } else {
      ++open_rounds_;
    }
    count_round();
    return arm;
  }

  OPTANT_INLINE void observe(const Outcome<V>& outcome) {
    if (!outcome.was_pending()) {
      this->tallies_.add(outcome.arm, outcome.reward / rule_.scale);
      uneven_ = true;
      return count_round();
    }
    const V gain = this->tallies_.sums.gather(outcome.arm) + outcome.reward / (rule_.scale * outcome.note());
    this->tallies_.sums.scatter(outcome.arm, gain);
    if (!uneven_) softmax_.rescore(outcome.arm, rate_ * gain);
  }

  // The arm with the highest gain per round on offer.
  OPTANT_INLINE U recommend(const Turn<V>& turn) {
    return this->best_on_offer(turn, this->next_luck(), [&](std::size_t arm) OPTANT_KERNEL {
      return offers(arm) > 0.0 ? this->tallies_.sums.get(arm) / offers(arm) : simd::splat<V>(unknown_mean);
    });
  }

  void chances(const Turn<V>& turn, double* by_arm) {
    std::vector<double> even(this->arms());
    share_by_weight(turn, even.size(), even.data(), [](std::size_t) { return 1.0; });
    softmax_.chances(turn, by_arm, [&](std::size_t arm) { return score(arm); });
    for (std::size_t arm = 0; arm < even.size(); ++arm) by_arm[arm] = (1 - gamma_) * by_arm[arm] + gamma_ * even[arm];
  }

  // Lost rewards shrink every arm's expected gain by the same share.
  void abandon(std::size_t) {}

  void renew(std::size_t arm) {
    Averaging<V>::renew(arm);
    this->tallies_.counts.set(arm, -static_cast<double>(open_rounds_));
    softmax_.resize(this->arms());
    evenly_.resize(this->arms());
    uneven_ = true;
    set_rates();
  }

  void keep(Archive& archive) {
    Averaging<V>::keep(archive);
    archive.keep("rounds", rounds_);
    archive.keep("open_rounds", open_rounds_);
    Archive::require(open_rounds_ <= rounds_ && rounds_ < std::uint64_t{1} << 53, "rounds");
    softmax_.keep(archive);
    if (!archive.reading) return;
    for (std::size_t arm = 0; arm < this->arms(); ++arm) Archive::require(offers(arm) >= 0, "counts");
    uneven_ = true;
    set_rates();
  }

 private:
  OPTANT_INLINE V offers(std::size_t arm) const {
    return this->tallies_.counts.get(arm) + static_cast<double>(open_rounds_);
  }

  OPTANT_INLINE V score(std::size_t arm) const {
    const V gain = this->tallies_.sums.get(arm);
    return rate_ * (gain + (static_cast<double>(rounds_) - offers(arm)) * (gain + 1.0) / (offers(arm) + 1.0));
  }

  void count_round() {
    if (std::has_single_bit(++rounds_)) set_rates();
  }

  // The default is the paper's gamma for a horizon of the next power of two.
  void set_rates() {
    const auto arms = static_cast<double>(this->arms());
    const auto horizon = static_cast<double>(std::bit_ceil(rounds_ + 1));
    gamma_ = rule_.gamma.value_or(std::min(1.0, std::sqrt(arms * simd::log(arms) / ((std::numbers::e - 1) * horizon))));
    rate_ = gamma_ / arms;
  }

  Settings rule_;
  SoftmaxLottery<V> softmax_;
  Lottery<V> evenly_;
  std::uint64_t rounds_;
  std::uint64_t open_rounds_;  // with no limit on the arms
  double gamma_;
  double rate_;
  bool uneven_;  // some arm may have missed a round
};

}  // namespace optant::bandits
