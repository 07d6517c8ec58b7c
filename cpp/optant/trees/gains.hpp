// The variance that a cut removes, for eight cuts at once.
#pragma once

#include "optant/trees/records.hpp"

namespace optant::trees {

// The lanes of `a` are numbered 0 to 7, and those of `b` 8 to 15.
template <int... Lane>
OPTANT_INLINE Lanes shuffle(const Lanes& a, const Lanes& b) {
#if defined(__clang__)
  return __builtin_shufflevector(a, b, Lane...);
#else
  return __builtin_shuffle(a, b, simd::Vector<int, 8>{Lane...});
#endif
}

OPTANT_INLINE float largest_lane(Lanes lanes) {
  lanes = simd::max(lanes, shuffle<4, 5, 6, 7, 0, 1, 2, 3>(lanes, lanes));
  lanes = simd::max(lanes, shuffle<2, 3, 0, 1, 6, 7, 4, 5>(lanes, lanes));
  return simd::max(lanes[0], lanes[1]);
}

// sums[k] is the weighted sum of the rows left of cut k. With S their sum about the node's `mean`, the cut removes
// W |S|^2 / (W_left W_right); the node's weight W is left out. A cut that leaves a side too light gains 0.
OPTANT_INLINE Lanes eight_gains(const Chunk* sums, const Lanes& mean, float weight, float min_weight) {
  Lanes terms[8];
  for (int cut = 0; cut < 8; ++cut) {
    const Lanes sum = simd::load<Lanes>(sums + cut), excess = sum - mean * sums[cut].lanes[weight_lane];
    terms[cut] = shuffle<0, 1, 2, 3, 4, 5, 6, 15>(excess * excess, sum);
  }
  // A transposition that adds up the seven squares of each cut on the way, and sets its weight aside.
  Lanes halves[2][2];
  for (int half = 0; half < 2; ++half) {
    Lanes low[2], high[2];
    for (int at = 0; at < 2; ++at) {
      const Lanes &a = terms[4 * half + 2 * at], &b = terms[4 * half + 2 * at + 1];
      low[at] = shuffle<0, 8, 1, 9, 4, 12, 5, 13>(a, b);
      high[at] = shuffle<2, 10, 3, 11, 6, 14, 7, 15>(a, b);
    }
    halves[half][0] = shuffle<0, 1, 8, 9, 4, 5, 12, 13>(low[0], low[1]) +
                      shuffle<2, 3, 10, 11, 6, 7, 14, 15>(low[0], low[1]) +
                      shuffle<0, 1, 8, 9, 4, 5, 12, 13>(high[0], high[1]);
    halves[half][1] = shuffle<2, 3, 10, 11, 6, 7, 14, 15>(high[0], high[1]);
  }
  const Lanes squares = shuffle<0, 1, 2, 3, 8, 9, 10, 11>(halves[0][0] + halves[0][1], halves[1][0] + halves[1][1]) +
                        shuffle<4, 5, 6, 7, 12, 13, 14, 15>(halves[0][0], halves[1][0]);
  const Lanes left = shuffle<4, 5, 6, 7, 12, 13, 14, 15>(halves[0][1], halves[1][1]), right = weight - left;
  return simd::min(left, right) >= min_weight ? squares / (left * right) : Lanes{};
}

}  // namespace optant::trees
