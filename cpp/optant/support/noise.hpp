// Cheap random numbers for one replication that uses a great many, in an order of its own.
//
// The generator is xoshiro256++ (Blackman and Vigna, 2021), started by Philox from a key and the replication.
// Normals come from a ziggurat (Marsaglia and Tsang, 2000).
#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "optant/support/random.hpp"

namespace optant::random {

template <class U>
struct Xoshiro {
  U a, b, c, d;

  OPTANT_INLINE static Xoshiro seeded(Key key, const U& replication, const U& stream) {
    const auto low = philox<U>(key, {replication, U{}, stream, U{}});
    const auto high = philox<U>(key, {replication, U{}, stream, U{} + 1});
    return {low.first, low.second, high.first, high.second};
  }

  OPTANT_INLINE U next() {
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
};

// One number at a time.
class Generator {
 public:
  void start(Key key, std::uint64_t replication, std::uint64_t stream = 0) {
    state_ = Xoshiro<std::uint64_t>::seeded(key, replication, stream);
  }

  std::uint64_t bits() { return state_.next(); }
  double uniform() { return random::uniform(bits()); }
  double exponential() { return -std::log(uniform()); }
  double normal();

  // One of 0, ..., count - 1, each as likely.
  std::size_t below(std::size_t count) {
    return static_cast<std::int64_t>(uniform() * static_cast<double>(static_cast<std::int64_t>(count)));
  }

 private:
  Xoshiro<std::uint64_t> state_;
};

// Many numbers at a time, made in lanes. The sequence is the same at every SIMD level.
class Noise {
 public:
  static constexpr std::size_t max_take = 64;

  // Uses the streams from 1 up, so a Generator may share the key.
  void start(Key key, std::uint64_t replication);

  // The next `count` numbers, valid until the next call of the same function. A load may run past their end.
  const double* normals(std::size_t count) {
    if (normals_.used + count > stock_size) restock_normals();
    return normals_.take(count);
  }
  const double* uniforms(std::size_t count) {
    if (uniforms_.used + count > stock_size) restock_uniforms();
    return uniforms_.take(count);
  }

 private:
  static constexpr std::size_t stock_size = 256;
  static constexpr std::size_t streams = simd::max_width;

  struct Stock {
    alignas(64) std::array<double, simd::padded(stock_size)> values{};
    std::size_t used = stock_size;

    const double* take(std::size_t count) { return values.data() + std::exchange(used, used + count); }
  };

  // Calls emit(position, bits) for a whole stock, in no fixed order.
  template <int W, class Emit>
  OPTANT_INLINE void generate(Emit emit);

  void restock_normals();
  void restock_uniforms();

  Xoshiro<std::array<std::uint64_t, streams>> state_;
  Generator spare_;  // for the normals that miss the ziggurat's core
  Stock normals_;
  Stock uniforms_;
};

}  // namespace optant::random
