// What policies share whose belief about an arm is a mean and a weight, as a Beta or a normal one is.
#pragma once

#include "optant/bandits/averaging.hpp"
#include "optant/bandits/backlog.hpp"
#include "optant/bandits/belief_table.hpp"

namespace optant::bandits {

// A prior that is worth `weight` rewards which add up to `sum`. `noise_sd` is 0 for a Beta belief.
struct WeighedPrior {
  double sum, weight, noise_sd;

  static constexpr std::size_t size = 3;
  bool sound() const { return std::isfinite(sum) && weight > 0 && std::isfinite(weight) && noise_sd >= 0; }
};

template <class V>
class Weighing : public Averaging<V> {
 public:
  using U = simd::WordsLike<V>;

  OPTANT_INLINE U recommend(const Turn<V>& turn) {
    return this->best_on_offer(turn, this->next_luck(), [&](std::size_t arm) OPTANT_KERNEL { return estimate(arm); });
  }

 protected:
  // The priors belong to settings that the policy keeps alive.
  Weighing(const Priors<WeighedPrior>& priors, std::size_t arms)
      : Averaging<V>(arms), priors_(&priors), backlog_(arms) {
    priors.check(arms);
  }

  OPTANT_INLINE void start(random::Key key, const U& replication) {
    Averaging<V>::start(key, replication);
    backlog_.clear();
  }

  OPTANT_INLINE V estimate(std::size_t arm) const {
    const WeighedPrior& prior = priors_->of(arm);
    return (prior.sum + this->tallies_.sums.get(arm)) / (prior.weight + this->tallies_.counts.get(arm));
  }

  void renew(std::size_t arm) {
    if (arm == this->arms()) {
      priors_->of_new_arm();
      backlog_.resize(arm + 1);
    }
    Averaging<V>::renew(arm);
  }

  // All pending choices must be booked.
  void keep(Archive& archive) {
    Averaging<V>::keep(archive);
    for (const double count : this->tallies_.counts.numbers()) Archive::require(count >= 0 && count < 1e16, "counts");
    for (const double sum : this->tallies_.sums.numbers()) Archive::require(std::abs(sum) < 1e100, "sums");
    backlog_.keep(archive);
  }

  const Priors<WeighedPrior>* priors_;
  Backlog<V> backlog_;
};

}  // namespace optant::bandits
