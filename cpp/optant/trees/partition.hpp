// Parting a node's records between its children.
//
// Whole records move. That costs less than the cache misses of reaching them through an index at every depth.
#pragma once

#include <algorithm>

#include "optant/trees/records.hpp"

namespace optant::trees {

struct Children {
  Records left;
  Records right;
};

// Nodes of up to this many chunks fit the cache twice over, and need as much spare room. Larger ones need none.
inline constexpr std::size_t max_spare = 1 << 13;

OPTANT_INLINE Children partition_into_spare(const Records records, Node node) {
  const std::size_t feature = node.feature(), stride = records.stride;
  std::size_t left = 0, right = records.size * stride;
  for (const Chunk *from = records.data, *end = from + right; from != end; from += stride) {
    const std::size_t goes_right = -std::size_t{node.goes_right(Record(from).code(feature))};
    const Lanes first = simd::load<Lanes>(from), second = simd::load<Lanes>(from + 1);
    right -= stride & goes_right;
    Chunk* to = records.spare + (left ^ ((left ^ right) & goes_right));
    left += stride & ~goes_right;
    // Every record has two chunks, and most have no more.
    simd::store(to, first);
    simd::store(to + 1, second);
    for (std::size_t chunk = 2; chunk < stride; ++chunk) simd::store(to + chunk, simd::load<Lanes>(from + chunk));
  }
  return {{records.spare, records.data, left / stride, stride},
          {records.spare + left, records.data + left, records.size - left / stride, stride}};
}

// Swaps just the misplaced records, which it finds a block at a time without branches (Edelkamp and Weiss 2016).
// Both children get the same spare room, so one's subtree must be finished before the other's begins.
OPTANT_INLINE Children partition_in_place(const Records records, Node node) {
  constexpr std::size_t block = 64;
  const auto goes_right = [&](std::size_t at) { return node.goes_right(records[at].code(node.feature())); };
  const auto swap = [&](std::size_t one, std::size_t other) OPTANT_KERNEL {
    Chunk *a = records.data + one * records.stride, *b = records.data + other * records.stride;
    for (std::size_t chunk = 0; chunk < records.stride; ++chunk) {
      const Lanes held = simd::load<Lanes>(a + chunk);
      simd::store(a + chunk, simd::load<Lanes>(b + chunk));
      simd::store(b + chunk, held);
    }
  };
  // Each end's misplaced records, among those that it has passed.
  std::size_t lows[block], highs[block], low_count = 0, high_count = 0;
  std::size_t low = 0, high = records.size;
  while (high - low >= 2 * block) {
    if (low_count == 0) {
      for (const std::size_t end = low + block; low < end; ++low) {
        lows[low_count] = low;
        low_count += goes_right(low);
      }
    }
    if (high_count == 0) {
      for (const std::size_t end = high - block; high > end;) {
        highs[high_count] = --high;
        high_count += !goes_right(high);
      }
    }
    while (low_count > 0 && high_count > 0) swap(lows[--low_count], highs[--high_count]);
  }
  std::size_t left = low_count > 0 ? lows[0] : low;
  for (std::size_t at = left, end = high_count > 0 ? highs[0] + 1 : high; at < end; ++at) {
    if (!goes_right(at)) swap(left++, at);
  }
  return {{records.data, records.spare, left, records.stride},
          {records.data + left * records.stride, records.spare, records.size - left, records.stride}};
}

OPTANT_INLINE Children partition(const Records records, Node node) {
  return records.size * records.stride > max_spare ? partition_in_place(records, node)
                                                   : partition_into_spare(records, node);
}

}  // namespace optant::trees
