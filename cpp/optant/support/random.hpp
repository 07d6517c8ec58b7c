// Keyed random numbers: each is a pure function of a key and a counter, never of the order of the work.
//
// The generator is Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). The key stands for a seed and a name.
#pragma once

#include <cstdint>
#include <numbers>

#include "optant/support/elementary.hpp"
#include "optant/support/simd.hpp"

namespace optant::random {

using Key = std::uint64_t;

// U is std::uint64_t or simd::Words; only the low 32 bits of each field count.
template <class U>
struct Counter {
  U replication;
  U step;     // or the number of earlier pulls of an arm
  U index;    // the element of a vector, or the arm
  U attempt;  // for samplers that need more than 128 bits
};

template <class T>
struct Pair {
  T first;
  T second;
};

// 128 random bits a lane.
template <class U>
OPTANT_INLINE Pair<U> philox(Key key, const Counter<U>& counter) {
  U a = counter.replication, b = counter.step, c = counter.index, d = counter.attempt;
  auto key_low = static_cast<std::uint32_t>(key);
  auto key_high = static_cast<std::uint32_t>(key >> 32);
#pragma GCC unroll 10
  for (int round = 0; round < 10; ++round) {
    const U left = simd::multiply_low(a, 0xD2511F53u);
    const U right = simd::multiply_low(c, 0xCD9E8D57u);
    a = (right >> 32) ^ b ^ std::uint64_t{key_low};
    c = (left >> 32) ^ d ^ std::uint64_t{key_high};
    b = right;
    d = left;
    key_low += 0x9E3779B9u;
    key_high += 0xBB67AE85u;
  }
  return {(a << 32) | (b & 0xffffffffu), (c << 32) | (d & 0xffffffffu)};
}

// Uniform on the open interval (0, 1), from the top 52 bits.
template <class U>
OPTANT_INLINE simd::DoublesLike<U> uniform(const U& bits) {
  return simd::bit_cast<simd::DoublesLike<U>>((bits >> 12) | simd::bit_cast<std::uint64_t>(1.0)) - (1.0 - 0x1p-53);
}

// Two independent standard normals, by Box and Muller's method.
// The angle is twice one in (-pi/4, pi/4), which covers a half circle; a spare bit picks the half.
template <class U>
OPTANT_INLINE Pair<simd::DoublesLike<U>> normal_pair(const Pair<U>& bits) {
  using V = simd::DoublesLike<U>;
  const V radius = simd::sqrt(-2.0 * simd::log(uniform(bits.first)));
  const V diameter = simd::bit_cast<V>(simd::bit_cast<U>(radius + radius) ^ (bits.second << 63));
  const V sine = simd::small_sine((uniform(bits.second) - 0.5) * (std::numbers::pi / 2));
  const V square = sine * sine;
  return {diameter * (0.5 - square), diameter * sine * simd::sqrt(1.0 - square)};
}

}  // namespace optant::random
