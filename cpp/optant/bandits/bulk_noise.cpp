#include "optant/bandits/bulk_noise.hpp"

#include <algorithm>

#include "optant/support/generator.hpp"

namespace optant::bandits {
namespace {

std::size_t rounded_up(std::size_t count, std::size_t unit) { return (count + unit - 1) / unit * unit; }

}  // namespace

// The streams in use must all move equally far in a step, since one vector may span several.
BulkNoise::BulkNoise(std::size_t size, std::size_t rows)
    : rows_(rows),
      length_((size < streams ? size : rounded_up(size, streams)) * rows),
      states_(4 * streams * rows),
      values_(rounded_up(length_, simd::max_width)) {}

void BulkNoise::start(random::Key key, std::uint64_t purpose, const std::uint64_t* replications) {
  const std::size_t period = streams * rows_;
  for (std::size_t at = 0; at < std::min(period, length_); ++at) {
    for (std::uint64_t half = 0; half < 2; ++half) {
      const auto bits = random::philox<std::uint64_t>(key, {replications[at % rows_], purpose, at / rows_, half});
      states_[2 * half * period + at] = bits.first;
      states_[(2 * half + 1) * period + at] = bits.second;
    }
  }
}

template <class Transform>
double* BulkNoise::fill(Transform transform) {
  simd::dispatch([&]<int W>() OPTANT_KERNEL {
    using U = simd::Words<W>;
    const std::size_t period = streams * rows_, length = length_;
    double* const values = values_.data();
    for (std::size_t first = 0; first < std::min(period, length); first += W) {
      std::uint64_t* const state = states_.data() + first;
      const auto word = [&](int at) OPTANT_KERNEL { return simd::load<U>(state + at * period); };
      random::Generator<U> generator{word(0), word(1), word(2), word(3)};
      for (std::size_t at = first; at < length; at += period) simd::store(values + at, transform(generator.bits()));
      simd::store(state, generator.a);
      simd::store(state + period, generator.b);
      simd::store(state + 2 * period, generator.c);
      simd::store(state + 3 * period, generator.d);
    }
  });
  return values_.data();
}

double* BulkNoise::normals() {
  return fill([](const auto& bits) OPTANT_KERNEL { return random::normal(bits); });
}

double* BulkNoise::uniforms() {
  return fill([](const auto& bits) OPTANT_KERNEL { return random::uniform(bits); });
}

}  // namespace optant::bandits
