// The mean of a sample and its spread, in two passes.
#pragma once

#include <span>

#include "optant/support/simd.hpp"

namespace optant {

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
