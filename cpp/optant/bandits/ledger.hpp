// The accounts of a chunk of replications, which play `rows` at a time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <utility>

#include "optant/bandits/moments.hpp"

namespace optant::bandits {

// The running totals at the checkpoints, and the pulls of each arm.
struct Curves {
  CurveMoments total;
  CurveMoments regret;
  CurveMoments pulls;

  void add(const Curves& other) {
    total.add(other.total);
    regret.add(other.regret);
    pulls.add(other.pulls);
  }
};

class Ledger {
 public:
  CacheAligned<double> total, regret, right_choices, best_reward;  // (rows)
  CacheAligned<std::uint32_t> pulls;                               // (arms, rows)

  // `rows` is 1 or a multiple of `CurveSums::strands`.
  Ledger(std::span<const std::int64_t> checkpoints, std::size_t arms, std::size_t rows)
      : checkpoints_(checkpoints),
        arms_(arms),
        rows_(rows),
        totals_(checkpoints.size()),
        regrets_(checkpoints.size()),
        pulls_(arms) {}

  // Begins the chunk's rows from `first` on.
  void open(std::size_t first) {
    first_ = first;
    point_ = 0;
    for (auto* sums : {&total, &regret, &right_choices}) sums->assign(rows_, 0);
    best_reward.assign(rows_, -std::numeric_limits<double>::infinity());
    pulls.assign(arms_ * rows_, 0);
  }

  // Enters the steps from `begin` to `end`. Both arrays are (steps, rows).
  void enter(std::uint64_t begin, std::uint64_t end, const double* rewards, const double* gaps) {
    const std::size_t first_point = point_;
    each([&]<class V>(std::size_t row) OPTANT_KERNEL {
      V sum = simd::load<V>(&total[row]), lost = simd::load<V>(&regret[row]);
      V right = simd::load<V>(&right_choices[row]), best = simd::load<V>(&best_reward[row]);
      const std::int64_t* checkpoints = checkpoints_.data();
      const std::size_t rows = rows_, place = first_ + row;
      std::size_t point = first_point;
      for (std::uint64_t step = begin, at = row; step < end; at += rows) {
        const V reward = simd::load<V>(rewards + at), gap = simd::load<V>(gaps + at);
        sum += reward;
        lost += gap;
        right += none(gap);
        best = simd::max(best, reward);
        if (++step != static_cast<std::uint64_t>(checkpoints[point])) continue;
        totals_.add(point, place, sum);
        regrets_.add(point++, place, lost);
      }
      simd::store(&total[row], sum);
      simd::store(&regret[row], lost);
      simd::store(&right_choices[row], right);
      simd::store(&best_reward[row], best);
      point_ = point;
    });
  }

  void close() {
    each([&]<class V>(std::size_t row) OPTANT_KERNEL {
      for (std::size_t arm = 0; arm < arms_; ++arm) {
        const std::uint32_t* counts = &pulls[arm * rows_ + row];
        pulls_.add(arm, first_ + row, simd::from_lanes<V>([&](int lane) OPTANT_KERNEL { return 1.0 * counts[lane]; }));
      }
    });
  }

  Curves curves(std::size_t count) const {
    return {totals_.moments(count), regrets_.moments(count), pulls_.moments(count)};
  }

 private:
  // 1 where there is no gap, without a branch that a lone row would often mispredict.
  template <class V>
  OPTANT_INLINE static V none(const V& gap) {
    if constexpr (simd::is_scalar<V>) {
      return simd::bit_cast<V>(-std::uint64_t{gap <= 0} & simd::bit_cast<std::uint64_t>(1.0));
    } else {
      return gap <= 0 ? simd::splat<V>(1.0) : V{};
    }
  }

  template <class Visit>
  OPTANT_INLINE void each(Visit visit) {
    if (rows_ == 1) return visit.template operator()<double>(0);
    simd::dispatch([&]<int W>() OPTANT_KERNEL {
      constexpr int lanes = std::min<int>(W, CurveSums::strands);
      for (std::size_t row = 0; row < rows_; row += lanes) visit.template operator()<simd::Doubles<lanes>>(row);
    });
  }

  std::span<const std::int64_t> checkpoints_;
  std::size_t arms_, rows_;
  std::size_t first_ = 0, point_ = 0;
  CurveSums totals_, regrets_, pulls_;
};

}  // namespace optant::bandits
