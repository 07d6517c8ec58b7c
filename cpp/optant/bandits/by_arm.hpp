// A value for each arm, in each of the replications that run side by side in SIMD lanes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "optant/beliefs/tally.hpp"
#include "optant/support/simd.hpp"

namespace optant::bandits {

// T is lanes of doubles or words, or one such number for a replication that runs alone.
template <class T>
class ByArm {
 public:
  using U = simd::WordsLike<T>;
  using Number = decltype(simd::lane_of(T{}, 0));

  explicit ByArm(std::size_t arms) : rows_(arms) {}

  std::size_t size() const { return rows_.size(); }
  void resize(std::size_t arms) { rows_.resize(arms); }
  std::span<Number> numbers() { return {rows_.data()->lanes, rows_.size() * simd::width_of<T>}; }

  void fill(Number value) {
    for (Row& row : rows_) std::ranges::fill(row.lanes, value);
  }

  // 0, 1, 2, ... in every lane.
  void fill_in_order() {
    for (std::size_t arm = 0; arm < rows_.size(); ++arm) std::ranges::fill(rows_[arm].lanes, arm);
  }

  // One arm in one lane.
  Number& at(std::size_t arm, int lane) { return rows_[arm].lanes[lane]; }

  // One arm in every lane.
  OPTANT_INLINE T get(std::size_t arm) const { return *reinterpret_cast<const T*>(rows_[arm].lanes); }
  OPTANT_INLINE void set(std::size_t arm, const T& value) { *reinterpret_cast<T*>(rows_[arm].lanes) = value; }

  // Each lane's own arm.
  OPTANT_INLINE T gather(const U& arm) const {
    return simd::from_lanes<T>([&](int lane) OPTANT_KERNEL { return rows_[simd::lane_of(arm, lane)].lanes[lane]; });
  }
  OPTANT_INLINE void scatter(const U& arm, const T& value) {
    Row* rows = rows_.data();
#pragma GCC unroll 8
    for (int lane = 0; lane < simd::width_of<T>; ++lane) {
      rows[simd::lane_of(arm, lane)].lanes[lane] = simd::lane_of(value, lane);
    }
  }

 private:
  // Lanes may alias their own numbers. Copying bytes instead could alias anything, which slows every loop.
  struct alignas(sizeof(T)) Row {
    Number lanes[simd::width_of<T>];
  };

  std::vector<Row> rows_;
};

template <class V>
struct Tallies {
  ByArm<V> counts;
  ByArm<V> sums;

  explicit Tallies(std::size_t arms) : counts(arms), sums(arms) {}

  void clear() {
    counts.fill(0);
    sums.fill(0);
  }

  OPTANT_INLINE beliefs::Tally<V> add(const simd::WordsLike<V>& arm, const V& reward) {
    const beliefs::Tally<V> tally{counts.gather(arm) + 1.0, sums.gather(arm) + reward};
    counts.scatter(arm, tally.count);
    sums.scatter(arm, tally.sum);
    return tally;
  }
};

}  // namespace optant::bandits
