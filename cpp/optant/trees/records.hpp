// The rows of one tree, packed so that each node reads one run of memory.
#pragma once

#include <cstddef>
#include <cstring>

#include "optant/support/simd.hpp"
#include "optant/trees/forest.hpp"

namespace optant::trees {

// Eight floats at every SIMD level, so that all levels round alike: seven responses, and one lane to count weight.
using Lanes = simd::Vector<float, 8>;
inline constexpr int weight_lane = 7;

// Lanes in memory. The alignment of a bare vector type differs between the SIMD levels.
struct alignas(32) Chunk {
  float lanes[8];
};

// One row's responses, weight, index and codes, in that order, padded to whole chunks.
class Record {
 public:
  static std::size_t chunks_for(std::size_t features) {
    return (codes_at + features + sizeof(Chunk) - 1) / sizeof(Chunk);
  }

  OPTANT_INLINE static void write(Chunk* to, const float* responses, float weight, std::uint32_t row,
                                  std::span<const Code> codes) {
    simd::store(to, simd::load<Lanes>(responses));
    auto* bytes = reinterpret_cast<Code*>(to);
    simd::store(bytes + weight_at, weight);
    simd::store(bytes + row_at, row);
    std::memcpy(bytes + codes_at, codes.data(), codes.size());
  }

  explicit Record(const Chunk* at) : bytes_(reinterpret_cast<const Code*>(at)) {}

  OPTANT_INLINE Lanes responses() const { return simd::load<Lanes>(bytes_); }
  float weight() const { return simd::load<float>(bytes_ + weight_at); }
  std::uint32_t row() const { return simd::load<std::uint32_t>(bytes_ + row_at); }
  Code code(std::size_t feature) const { return bytes_[codes_at + feature]; }

 private:
  static constexpr std::size_t weight_at = sizeof(Chunk), row_at = weight_at + 4, codes_at = row_at + 4;

  const Code* bytes_;
};

// The records of one node, and as much spare room, which its children will occupy.
struct Records {
  Chunk* data;
  Chunk* spare;
  std::size_t size;
  std::size_t stride;

  Record operator[](std::size_t position) const { return Record(data + position * stride); }
};

struct Children {
  Records left;
  Records right;
};

// Moves whole records. That costs less than the cache misses of reaching them through an index at every depth.
OPTANT_INLINE Children partition(const Records records, Node node) {
  const std::size_t feature = node.column() / 2, stride = records.stride;
  const Code shift = node.column() % 2, threshold = node.threshold();
  std::size_t left = 0, right = records.size * stride;
  for (const Chunk *from = records.data, *end = from + right; from != end; from += stride) {
    const std::size_t goes_right = -std::size_t{static_cast<Code>(Record(from).code(feature) + shift) > threshold};
    right -= stride & goes_right;
    Chunk* to = records.spare + (left ^ ((left ^ right) & goes_right));
    left += stride & ~goes_right;
    // Every record has two chunks, and most have no more.
    simd::store(to, simd::load<Lanes>(from));
    simd::store(to + 1, simd::load<Lanes>(from + 1));
    for (std::size_t chunk = 2; chunk < stride; ++chunk) simd::store(to + chunk, simd::load<Lanes>(from + chunk));
  }
  return {{records.spare, records.data, left / stride, stride},
          {records.spare + left, records.data + left, records.size - left / stride, stride}};
}

}  // namespace optant::trees
