#include "optant/bandits/arms.hpp"

#include <algorithm>

namespace optant::bandits {
namespace {

// Eight counters give a row of sixteen rewards: all their first halves, then all their second halves.
constexpr std::uint64_t row_counters = simd::max_width;
constexpr std::uint64_t row_rewards = 2 * row_counters;

}  // namespace

void Arms::start(std::uint64_t replication, std::span<const double> means) {
  replication_ = replication;
  means_ = means;
  best_mean_ = std::ranges::max(means);
  for (Queue& queue : queues_) queue.pulls = queue.drawn = 0;
}

void Arms::draw_ahead(std::size_t arm) {
  Queue& queue = queues_[arm];
  // An arm that is seldom pulled wastes few draws. Doubling also keeps them from wrapping round the queue.
  const std::uint64_t count = std::clamp(queue.drawn, row_rewards, depth);
  const auto draw = [&](const auto& law) {
    simd::dispatch([=, key = key_, replication = replication_, mean = means_[arm], first = queue.drawn / 2,
                    out = queue.rewards + queue.drawn % depth]<int W>() OPTANT_KERNEL {
      using U = simd::Words<W>;
      for (std::uint64_t row = 0; row < count / 2; row += row_counters) {
#pragma GCC unroll 4
        for (std::uint64_t lane = 0; lane < row_counters; lane += W) {
          const random::Counter<U> counter{simd::splat<U>(replication), simd::lane_indices<W>() + (first + row + lane),
                                           simd::splat<U>(arm), U{}};
          const auto rewards = law.rewards(random::philox(key, counter), mean);
          simd::store(out + 2 * row + lane, rewards.first);
          simd::store(out + 2 * row + lane + row_counters, rewards.second);
        }
      }
    });
  };
  std::visit(draw, law_);
  queue.drawn += count;
}

}  // namespace optant::bandits
