// How the solver's loops are cut up, for threads and for SIMD lanes.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "optant/support/simd.hpp"
#include "optant/support/team.hpp"

namespace optant::dp {

// Calls body(begin, end, worker) on ranges of `items`, each item costing about `work` vector multiply-adds.
// A loop too short to repay a second core's cold cache is one range, which runs inline.
template <class Body>
void in_ranges(Team& team, std::size_t items, double work, Body body) {
  constexpr double range_work = 2.5e5;
  const auto size = static_cast<std::size_t>(std::max(range_work / std::max(work, 1.0), 1.0));
  const std::size_t ranges = std::max<std::size_t>(items / size, 1);
  team.for_each_by_share(ranges, [&](std::size_t range, int worker) {
    body(range * items / ranges, (range + 1) * items / ranges, worker);
  });
}

// Calls visit(outer, lane) on every entry of a table, in tiles small enough to transpose in cache.
template <class Visit>
void in_tiles(Team& team, std::size_t outers, std::size_t lanes, Visit visit) {
  constexpr std::size_t tall = 256, wide = 16;
  const std::size_t stack = (outers + tall - 1) / tall;
  const double work = 8.0 * std::min(tall, outers) * std::min(wide, lanes);
  in_ranges(team, stack * ((lanes + wide - 1) / wide), work, [&](std::size_t begin, std::size_t end, int) {
    for (std::size_t tile = begin; tile < end; ++tile) {
      const std::size_t top = tile % stack * tall, left = tile / stack * wide;
      const std::size_t bottom = std::min(top + tall, outers), right = std::min(left + wide, lanes);
      for (std::size_t outer = top; outer < bottom; ++outer) {
        for (std::size_t lane = left; lane < right; ++lane) visit(outer, lane);
      }
    }
  });
}

// Calls body<W>(at) on whole vectors of [begin, end), and body<1>(at) on what is left.
template <int W, class Body>
OPTANT_INLINE void in_vectors(std::size_t at, std::size_t end, Body body) {
  for (; at + W <= end; at += W) body.template operator()<W>(at);
  for (; at < end; ++at) body.template operator()<1>(at);
}

// N numbers of any type, as doubles.
template <int N, class T>
OPTANT_INLINE simd::Doubles<N> widened(const T* from) {
  return simd::from_lanes<simd::Doubles<N>>([from](int lane) OPTANT_KERNEL { return static_cast<double>(from[lane]); });
}

// A few vectors of a run, worked on together so that their additions overlap.
template <class Lanes, int Count, std::size_t Width>
struct Bundle {
  using V = Lanes;
  static constexpr int count = Count;
  std::size_t first;
  std::size_t last;  // a run's last vector moves back to end with it, and repeats a few entries

  std::size_t at(int vector) const { return vector == Count - 1 ? last : first + vector * Width; }

  template <class T>
  OPTANT_INLINE std::array<V, Count> load(const T* run) const {
    std::array<V, Count> vectors;
    for (int i = 0; i < Count; ++i) vectors[i] = simd::load<V>(run + at(i));
    return vectors;
  }

  template <class T>
  OPTANT_INLINE void store(T* run, const std::array<V, Count>& vectors) const {
    for (int i = 0; i < Count; ++i) simd::store(run + at(i), vectors[i]);
  }
};

// Covers [at, end) with bundles of `Count` vectors, and what is left with one smaller bundle.
template <class V, std::size_t Width, int Count, class Body>
OPTANT_INLINE void cover(std::size_t at, std::size_t end, Body& body) {
  for (; at + (Count - 1) * Width < end; at += Count * Width) {
    body(Bundle<V, Count, Width>{at, std::min(at + (Count - 1) * Width, end - Width)});
  }
  if constexpr (Count > 1) {
    if (at < end) cover<V, Width, Count - 1>(at, end, body);
  }
}

// Calls body(bundle) to cover [begin, end) of an array of T, with at most `Most` vectors at a time.
template <class T, int W, int Most, class Body>
OPTANT_INLINE void in_bundles(std::size_t begin, std::size_t end, Body body) {
  constexpr std::size_t width = W * sizeof(double) / sizeof(T);
  if (end - begin < width) return cover<T, 1, 1>(begin, end, body);
  cover<simd::Vector<T, width>, width, Most>(begin, end, body);
}

}  // namespace optant::dp
