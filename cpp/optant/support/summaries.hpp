// Summaries that a simulation takes at every step, where NumPy's overhead per call would dominate.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "optant/support/simd.hpp"

namespace optant {

// False if any value is NaN.
template <class T>
bool all_within(std::span<const T> values, double low, double high) {
  if constexpr (std::is_integral_v<T>) {
    low = std::clamp(std::ceil(low), -0x1p62, 0x1p62);
    high = std::clamp(std::floor(high), -0x1p62, 0x1p62);
  }
  return simd::dispatch([values, least = static_cast<T>(low), most = static_cast<T>(high)]<int>() OPTANT_KERNEL {
    std::int64_t inside = 1;
    for (const T value : values) inside &= (value >= least) & (value <= most);
    return inside != 0;
  });
}

struct Moments {
  double mean;
  double squares;  // of the deviations from the mean
};

inline Moments moments_of(std::span<const double> sample) {
  return simd::dispatch([sample]<int>() OPTANT_KERNEL {
    // The same lanes at every SIMD level, for the same bits.
    const auto sum = [sample](auto term) OPTANT_KERNEL {
      using V = simd::Doubles<4>;
      V even{}, odd{};
      std::size_t at = 0;
      for (; at + 8 <= sample.size(); at += 8) {
        even += term(simd::load<V>(&sample[at]));
        odd += term(simd::load<V>(&sample[at + 4]));
      }
      even += odd;
      double total = (even[0] + even[1]) + (even[2] + even[3]);
      for (; at < sample.size(); ++at) total += term(sample[at]);
      return total;
    };
    const double mean = sum([](const auto& x) OPTANT_KERNEL { return x; }) / static_cast<double>(sample.size());
    return Moments{mean, sum([mean](const auto& x) OPTANT_KERNEL { return (x - mean) * (x - mean); })};
  });
}

}  // namespace optant
