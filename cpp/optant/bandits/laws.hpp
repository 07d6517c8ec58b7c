// A law turns 64 random bits into a reward of the given mean. Some laws also read a trait of the arm.
#pragma once

#include <algorithm>
#include <cmath>
#include <variant>
#include <vector>

#include "optant/support/generator.hpp"
#include "optant/support/samplers.hpp"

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

// Small counts come by inversion, in lanes.
struct Poisson {
  template <class U, class V>
  OPTANT_INLINE V reward(const U& bits, const V& mean) const {
    const V limit = simd::splat<V>(128.0);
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
      std::int64_t drawn;
      random::fill_poisson({simd::lane_of(bits, lane), 0, 0, 1, 1}, &large, &drawn);
      simd::set_lane(count, lane, static_cast<double>(drawn));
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
