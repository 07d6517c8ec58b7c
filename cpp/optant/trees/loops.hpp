// Small tools of the inner loops.
#pragma once

#include <algorithm>
#include <span>

#include "optant/support/simd.hpp"
#include "optant/support/team.hpp"

namespace optant::trees {

// Checks for Ctrl-C by the amount of work done, since one node can take nanoseconds or seconds.
class Pacer {
 public:
  explicit Pacer(Team& team) : team_(team) {}

  void count(std::size_t operations) {
    done_ += operations;
    if (done_ < (1 << 18)) return;
    done_ = 0;
    team_.checkpoint();
  }

 private:
  Team& team_;
  std::size_t done_ = 0;
};

template <class T>
OPTANT_INLINE void prefetch(const T* values, std::size_t count) {
  for (std::size_t at = 0; at < count; at += 64 / sizeof(T)) __builtin_prefetch(values + at);
  __builtin_prefetch(values + count - 1);
}

template <int W>
OPTANT_INLINE double least_lane(const simd::Doubles<W>& lanes) {
  if constexpr (W == 2) {
    return simd::min(lanes[0], lanes[1]);
  } else {
    using Half = simd::Doubles<W / 2>;
    const auto* values = reinterpret_cast<const char*>(&lanes);
    return least_lane<W / 2>(simd::min(simd::load<Half>(values), simd::load<Half>(values + sizeof(Half))));
  }
}

// Keeps four minima at once, since a single one would wait on itself.
OPTANT_INLINE double least_of(std::span<const double> values) {
  using Pair = simd::Doubles<2>;
  Pair low = simd::splat<Pair>(values[0]), high = low;
  std::size_t at = 0;
  for (; at + 4 <= values.size(); at += 4) {
    low = simd::min(low, simd::load<Pair>(&values[at]));
    high = simd::min(high, simd::load<Pair>(&values[at + 2]));
  }
  double least = std::min({low[0], low[1], high[0], high[1]});
  for (; at < values.size(); ++at) least = std::min(least, values[at]);
  return least;
}

}  // namespace optant::trees
