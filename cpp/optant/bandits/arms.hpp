// The arms of one replication. The n-th reward of an arm is a pure function of (key, replication, arm, n).
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <variant>
#include <vector>

#include "optant/support/random.hpp"

namespace optant::bandits {

// A law turns 128 random bits into two rewards of the given mean.
struct Bernoulli {
  template <class U, class V = simd::DoublesLike<U>>
  OPTANT_INLINE random::Pair<V> rewards(const random::Pair<U>& bits, double mean) const {
    const V one = simd::splat<V>(1.0);
    return {random::uniform(bits.first) < mean ? one : V{}, random::uniform(bits.second) < mean ? one : V{}};
  }
};

struct Gaussian {
  double noise_sd;

  template <class U, class V = simd::DoublesLike<U>>
  OPTANT_INLINE random::Pair<V> rewards(const random::Pair<U>& bits, double mean) const {
    const auto noise = random::normal_pair(bits);
    return {mean + noise_sd * noise.first, mean + noise_sd * noise.second};
  }
};

using Law = std::variant<Bernoulli, Gaussian>;

// Rewards do not depend on when they are asked for, so each arm draws some ahead, in lanes.
class Arms {
 public:
  Arms(Law law, std::size_t count, random::Key key) : law_(law), key_(key), queues_(count) {}

  // `means` must outlive the replication.
  void start(std::uint64_t replication, std::span<const double> means);

  double pull(std::size_t arm) {
    Queue& queue = queues_[arm];
    if (queue.pulls == queue.drawn) [[unlikely]] {
      draw_ahead(arm);
    }
    return queue.rewards[queue.pulls++ % depth];
  }

  // The best arm's mean less this one's.
  double gap(std::size_t arm) const { return best_mean_ - means_[arm]; }

 private:
  static constexpr std::uint64_t depth = 64;

  struct Queue {
    std::uint64_t pulls;
    std::uint64_t drawn;
    double rewards[depth];
  };

  void draw_ahead(std::size_t arm);

  Law law_;
  random::Key key_;
  std::vector<Queue> queues_;
  std::uint64_t replication_ = 0;
  std::span<const double> means_;
  double best_mean_ = 0;
};

}  // namespace optant::bandits
