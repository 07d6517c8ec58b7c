// A stream of cheap random numbers for a replication that uses a great many: xoshiro256++ (Blackman and Vigna, 2021).
#pragma once

#include <cmath>
#include <cstdint>

#include "optant/support/random.hpp"
#include "optant/support/ziggurat.hpp"

namespace optant::random {

// SplitMix64 (Steele, Lea and Flood, 2014): a stream held in one word. Its n-th number is a hash of start + n gamma.
inline std::uint64_t split_mix(std::uint64_t& state) {
  std::uint64_t mixed = state += 0x9E3779B97F4A7C15u;
  mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9u;
  mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EBu;
  return mixed ^ (mixed >> 31);
}

// U is std::uint64_t, or simd::Words with a stream in each lane.
template <class U = std::uint64_t>
struct Generator {
  using V = simd::DoublesLike<U>;

  U a, b, c, d;

  OPTANT_INLINE static Generator keyed(Key key, const U& replication) {
    const auto low = philox<U>(key, {replication, U{}, U{}, U{}});
    const auto high = philox<U>(key, {replication, U{}, U{}, U{} + 1});
    return {low.first, low.second, high.first, high.second};
  }

  // A side stream that follows from 64 random bits. A sampler's rare retries come from one,
  // so that each lane takes the same count of numbers from its main stream, whatever befalls the other lanes.
  static Generator hashed(U seed) { return {split_mix(seed), split_mix(seed), split_mix(seed), split_mix(seed)}; }

  OPTANT_INLINE U bits() {
    const U sum = a + d;
    const U result = ((sum << 23) | (sum >> 41)) + a;
    const U shifted = b << 17;
    c ^= a;
    d ^= b;
    b ^= c;
    a ^= d;
    c ^= shifted;
    d = (d << 45) | (d >> 19);
    return result;
  }

  OPTANT_INLINE V uniform() { return random::uniform(bits()); }
  OPTANT_INLINE V normal() { return random::normal(bits()); }
  double exponential() { return -std::log(uniform()); }

  // Moves the lanes in which `condition` holds to where `other` stands.
  template <class Condition>
  OPTANT_INLINE void follow(const Generator& other, const Condition& condition) {
    a = condition ? other.a : a;
    b = condition ? other.b : b;
    c = condition ? other.c : c;
    d = condition ? other.d : d;
  }
};

// One of 0, ..., count - 1, each as likely, from a uniform.
template <class V>
OPTANT_INLINE simd::WordsLike<V> pick(const V& uniform, const simd::WordsLike<V>& count) {
  return simd::to_whole(uniform * simd::to_double(count));
}

}  // namespace optant::random
