// The rows of one tree, packed so that each node reads one run of memory.
#pragma once

#include <cstddef>
#include <cstring>
#include <vector>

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
  static constexpr std::size_t weight_at = sizeof(Chunk), row_at = weight_at + 4, codes_at = row_at + 4;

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
  const Code* bytes_;
};

// The records of one node, and spare room, which its children may occupy (see partition.hpp).
struct Records {
  Chunk* data;
  Chunk* spare;
  std::size_t size;
  std::size_t stride;

  Record operator[](std::size_t position) const { return Record(data + position * stride); }
};

// The span of one feature's codes in a node. If all are missing, `low` is above `high`.
struct CodeRange {
  int low;
  int high;
  bool has_missing;
};

// Finds the ranges of sixteen features in one pass over a node, when the first of them is asked for.
class CodeRanges {
 public:
  void reset(const Records& records) {
    blocks_.resize(records.stride * sizeof(Chunk) / sizeof(Bytes));
    for (Block& block : blocks_) block.known = false;
  }

  OPTANT_INLINE CodeRange of(const Records& records, std::size_t feature) {
    const std::size_t byte = Record::codes_at + feature, lane = byte % sizeof(Bytes);
    Block& block = blocks_[byte / sizeof(Bytes)];
    if (!block.known) {
      Bytes low = ~Bytes{}, high{}, high_wrapped{};
      const Code* from = reinterpret_cast<const Code*>(records.data) + byte - lane;
      for (std::size_t position = 0; position < records.size; ++position) {
        const auto codes = simd::load<Bytes>(from + position * records.stride * sizeof(Chunk));
        low = simd::min(low, codes);
        high = simd::max(high, codes);
        high_wrapped = simd::max<Bytes>(high_wrapped, codes + 1);
      }
      block = {low, high, high_wrapped, true};
    }
    return {block.low[lane], block.high_wrapped[lane] - 1, block.high[lane] == missing};
  }

 private:
  using Bytes = simd::Vector<Code, 16>;

  struct Block {
    Bytes low;
    Bytes high;
    Bytes high_wrapped;  // of the codes plus one, which puts missing values at 0
    bool known;
  };

  std::vector<Block> blocks_;
};

}  // namespace optant::trees
