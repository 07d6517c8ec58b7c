// What every split rule shares: which bins hold rows, where missing values go, and where the threshold falls.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <optional>

#include "optant/support/simd.hpp"
#include "optant/trees/forest.hpp"
#include "optant/trees/loops.hpp"

namespace optant::trees {

// A rule's answer for bins in a given order: how many go left, and what that gains.
struct Cut {
  std::size_t left_bins;
  double gain;
  double left_weight;
  double right_weight;
};

struct Split {
  std::uint32_t column;
  Code threshold;
  Cut cut;
};

// Marks the bins that a node's rows fall in, so that a small node scans only those.
class Occupancy {
 public:
  void mark(Code code) { marks_[code] = 1; }

  // Lists the marked bins in order, and forgets them.
  OPTANT_INLINE std::span<Code> take(std::array<Code, code_count>& list) {
    static_assert(std::endian::native == std::endian::little);
    std::size_t count = 0;
    for (int first = 0; first < code_count; first += 64) {
      std::uint64_t bits = 0;
      // The product gathers the low bits of eight bytes into its top byte.
      for (int at = 0; at < 64; at += 8)
        bits |= (simd::load<std::uint64_t>(&marks_[first + at]) * 0x0102040810204080u >> 56) << at;
      for (; bits != 0; bits &= bits - 1) list[count++] = static_cast<Code>(first + std::countr_zero(bits));
    }
    for (int at = 0; at < code_count; at += 32) simd::store(&marks_[at], simd::Words<4>{});
    return {list.data(), count};
  }

 private:
  alignas(32) std::array<std::uint8_t, code_count> marks_{};
};

// Replaces `best` if the feature has a better split. find_cut(bins, gain) gives the best cut that beats `gain`, if any.
template <class FindCut>
OPTANT_INLINE void improve_split(std::optional<Split>& best, std::uint32_t feature, std::span<Code> bins,
                                 FindCut&& find_cut) {
  if (bins.size() < 2) return;
  const bool has_missing = bins.back() == missing;
  for (int missing_first = 0; missing_first <= int{has_missing}; ++missing_first) {
    if (missing_first) std::rotate(bins.begin(), bins.end() - 1, bins.end());
    const std::optional<Cut> cut = find_cut(bins, best ? best->cut.gain : 0.0);
    if (!cut) continue;
    // If the node saw no missing value, later ones follow the majority.
    const int shift = has_missing ? missing_first : cut->left_weight > cut->right_weight;
    const int low = static_cast<Code>(bins[cut->left_bins - 1] + shift),
              high = static_cast<Code>(bins[cut->left_bins] + shift);
    const int threshold = bins[cut->left_bins] == missing ? missing - 1 : (low + high - 1) / 2;
    best = Split{2 * feature + shift, static_cast<Code>(threshold), *cut};
  }
}

}  // namespace optant::trees
