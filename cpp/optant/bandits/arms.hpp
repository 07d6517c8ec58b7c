// The arms of a problem. The n-th reward of an arm is a pure function of (key, replication, arm, n):
// Philox starts a stream for each arm, which only the pulls of that arm advance.
#pragma once

#include <cstddef>
#include <variant>
#include <vector>

#include "optant/bandits/by_arm.hpp"
#include "optant/bandits/world.hpp"
#include "optant/support/generator.hpp"

namespace optant::bandits {

// A law turns 64 random bits into a reward of the given mean.
struct Bernoulli {
  template <class U, class V>
  OPTANT_INLINE V reward(const U& bits, const V& mean) const {
    return random::uniform(bits) < mean ? simd::splat<V>(1.0) : V{};
  }
};

struct Gaussian {
  double noise_sd;

  template <class U, class V>
  OPTANT_INLINE V reward(const U& bits, const V& mean) const {
    return mean + noise_sd * random::normal(bits);
  }
};

using Law = std::variant<Bernoulli, Gaussian>;

template <class V>
class Arms {
 public:
  using U = simd::WordsLike<V>;

  Arms(Law law, std::size_t count, random::Key key)
      : law_(law), count_(count), key_(key), means_(count), streams_(count) {}

  // mean_of(arm) gives an arm's mean in each lane.
  template <class MeanOf>
  OPTANT_INLINE void start(const U& replication, MeanOf mean_of) {
    best_mean_ = mean_of(0);
    for (std::size_t arm = 0; arm < count_; ++arm) {
      streams_.set(arm, random::philox<U>(key_, {replication, U{}, simd::splat<U>(arm), U{}}).first);
      means_.set(arm, mean_of(arm));
      best_mean_ = simd::max(best_mean_, means_.get(arm));
    }
  }

  OPTANT_INLINE V pull(const U& arm) {
    const U bits = simd::from_lanes<U>(
        [&](int lane) OPTANT_KERNEL { return random::split_mix(streams_.at(simd::lane_of(arm, lane), lane)); });
    const V mean = means_.gather(arm);
    // std::visit would return lanes from a real call.
    if (const auto* gaussian = std::get_if<Gaussian>(&law_)) return gaussian->reward(bits, mean);
    return Bernoulli{}.reward(bits, mean);
  }

  // The best arm's mean less this one's.
  OPTANT_INLINE V gap(const U& arm) const { return best_mean_ - means_.gather(arm); }

  // The same among the arms on offer, where available[arm * stride] holds the lanes' 0 or 1.
  OPTANT_INLINE V gap(const U& arm, const double* available, std::size_t stride) const {
    const V own = means_.gather(arm);
    V best = own;
    for (std::size_t other = 0; other < count_; ++other) {
      best = simd::max(best, simd::load<V>(available + other * stride) > 0.0 ? means_.get(other) : own);
    }
    return best - own;
  }

 private:
  Law law_;
  std::size_t count_;
  random::Key key_;
  ByArm<V> means_;
  ByArm<U> streams_;
  V best_mean_{};
};

// `means` is (arms) for every replication alike, or (count, arms) for those from `first` on.
std::shared_ptr<Environment> armed(Law law, std::size_t arms, std::vector<double> means, std::uint64_t first);

}  // namespace optant::bandits
