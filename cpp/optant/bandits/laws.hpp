// A law turns 64 random bits into a reward of the given mean. Some laws also read a trait of the arm.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <variant>
#include <vector>

#include "optant/support/generator.hpp"

namespace optant::bandits::laws {

template <class V, class Function>
OPTANT_INLINE V by_lane(Function function, const V& x) {
  return simd::from_lanes<V>([&](int lane) OPTANT_KERNEL { return function(simd::lane_of(x, lane)); });
}

struct Bernoulli {
  template <class U, class V>
  OPTANT_INLINE V reward(const U& bits, const V& mean) const {
    return random::uniform(bits) < mean ? simd::splat<V>(1.0) : V{};
  }
};

struct Gaussian {
  template <class U, class V>
  OPTANT_INLINE V reward(const U& bits, const V& mean, const V& noise_sd) const {
    return mean + noise_sd * random::normal(bits);
  }
};

struct Exponential {
  template <class U, class V>
  OPTANT_INLINE V reward(const U& bits, const V& mean) const {
    return mean * -simd::log(random::uniform(bits));
  }
};

// Hormann's transformed rejection (1993), for a mean of some tens or more. `state` seeds a stream of its own.
inline double large_poisson(std::uint64_t state, double mean) {
  const double b = 0.931 + 2.53 * std::sqrt(mean), a = 0.02483 * b - 0.059;
  const double whole = std::floor(mean), fraction = mean - whole;
  for (;;) {
    const double u = random::uniform(random::split_mix(state)) - 0.5, v = random::uniform(random::split_mix(state));
    const double margin = 0.5 - std::abs(u);
    const double count = whole + std::floor((2 * a / margin + b) * u + fraction + 0.43);
    if (margin >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2)) return count;
    if (count < 1) continue;
    // Stirling's series about the mean, since the plain terms of the log chance cancel when the mean is huge.
    const double excess = count - mean;
    const double exponent = excess - count * std::log1p(excess / mean) - (1 - 1 / (30 * count * count)) / (12 * count);
    const double height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b);
    if (height * std::sqrt(2 * std::numbers::pi * count) <= std::exp(exponent)) return count;
  }
}

// Small counts come by inversion, in lanes.
struct Poisson {
  template <class U, class V>
  OPTANT_INLINE V reward(const U& bits, const V& mean) const {
    const V limit = simd::splat<V>(64.0);
    const V small = mean < limit ? mean : V{};
    V chance = by_lane([](double x) { return std::exp(-x); }, small);
    // A shade less than the uniform, so that the rounded chances are sure to add up to it.
    V left = random::uniform(bits) * (1 - 0x1p-42);
    V count{};
    for (double next = 1; simd::below(chance, left); ++next) {
      count = chance < left ? simd::splat<V>(next) : count;
      left -= chance;
      chance *= small * (1 / next);
    }
    simd::for_lanes(simd::at_least(mean, limit), [&](int lane) OPTANT_KERNEL {
      const double large = std::min(simd::lane_of(mean, lane), 0x1p53);
      simd::set_lane(count, lane, large_poisson(simd::lane_of(bits, lane), large));
    });
    return count;
  }
};

// Bailey's method (1994): a normal pair of radius r keeps its angle, and takes the radius sqrt(df (exp(r^2/df) - 1)).
struct Student {
  double df;

  template <class U, class V>
  OPTANT_INLINE V reward(const U& bits, const V& mean, const V& scale) const {
    const U more = simd::from_lanes<U>([&](int lane) OPTANT_KERNEL {
      std::uint64_t state = simd::lane_of(bits, lane);
      return random::split_mix(state);
    });
    const auto [x, y] = random::normal_pair<U>({bits, more});
    const V power = (x * x + y * y) / df;
    return mean + scale * x * simd::sqrt(by_lane([](double p) { return std::expm1(p); }, power) / power);
  }
};

// The noise is a Pareto draw on [1, infinity), less its mean.
struct Pareto {
  double index;

  template <class U, class V>
  OPTANT_INLINE V reward(const U& bits, const V& mean, const V& scale) const {
    const V power = simd::log(random::uniform(bits)) / -index;
    return mean + scale * (by_lane([](double p) { return std::expm1(p); }, power) - 1 / (index - 1));
  }
};

// The trait is the number of a sample. Its values shift as far as the arm's mean has moved from the sample's own.
struct Resampled {
  struct Sample {
    std::size_t begin;
    std::size_t size;
    double mean;
  };

  std::vector<double> values;
  std::vector<Sample> samples;

  template <class U, class V>
  OPTANT_INLINE V reward(const U& bits, const V& mean, const V& number) const {
    const V uniform = random::uniform(bits);
    return simd::from_lanes<V>([&](int lane) OPTANT_KERNEL {
      const Sample& sample = samples[static_cast<std::int64_t>(simd::lane_of(number, lane))];
      const auto place = static_cast<std::int64_t>(simd::lane_of(uniform, lane) * static_cast<double>(sample.size));
      return values[sample.begin + place] + (simd::lane_of(mean, lane) - sample.mean);
    });
  }
};

struct Law {
  std::variant<Bernoulli, Gaussian, Exponential, Poisson, Student, Pareto, Resampled> kind;
};

}  // namespace optant::bandits::laws
