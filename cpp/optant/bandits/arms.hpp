// The arms of a problem. The n-th reward of an arm is a pure function of (key, replication, arm, n).
#pragma once

#include <cstddef>
#include <variant>

#include "optant/bandits/by_arm.hpp"
#include "optant/support/ziggurat.hpp"

namespace optant::bandits {

// A law turns random bits into a reward of the given mean.
struct Bernoulli {
  template <class U, class V>
  OPTANT_INLINE V reward(const random::Pair<U>& bits, const V& mean) const {
    return random::uniform(bits.first) < mean ? simd::splat<V>(1.0) : V{};
  }
};

struct Gaussian {
  double noise_sd;

  template <class U, class V>
  OPTANT_INLINE V reward(const random::Pair<U>& bits, const V& mean) const {
    return mean + noise_sd * random::normal(bits.first);
  }
};

using Law = std::variant<Bernoulli, Gaussian>;

template <class V>
class Arms {
 public:
  using U = simd::WordsLike<V>;

  Arms(Law law, std::size_t count, random::Key key)
      : law_(law), count_(count), key_(key), means_(count), pulls_(count) {}

  // mean_of(arm) gives an arm's mean in each lane.
  template <class MeanOf>
  OPTANT_INLINE void start(const U& replication, MeanOf mean_of) {
    replication_ = replication;
    pulls_.fill(0);
    best_mean_ = mean_of(0);
    for (std::size_t arm = 0; arm < count_; ++arm) {
      means_.set(arm, mean_of(arm));
      best_mean_ = simd::max(best_mean_, means_.get(arm));
    }
  }

  OPTANT_INLINE V pull(const U& arm) {
    const U earlier = pulls_.gather(arm);
    pulls_.scatter(arm, earlier + 1);
    const auto bits = random::philox<U>(key_, {replication_, earlier, arm, U{}});
    const V mean = means_.gather(arm);
    // std::visit would return lanes from a real call.
    if (const auto* gaussian = std::get_if<Gaussian>(&law_)) return gaussian->reward(bits, mean);
    return Bernoulli{}.reward(bits, mean);
  }

  // The best arm's mean less this one's.
  OPTANT_INLINE V gap(const U& arm) const { return best_mean_ - means_.gather(arm); }

 private:
  Law law_;
  std::size_t count_;
  random::Key key_;
  ByArm<V> means_;
  ByArm<U> pulls_;
  U replication_;
  V best_mean_;
};

}  // namespace optant::bandits
