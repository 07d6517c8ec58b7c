// A glucose sensor's noise (Breton and Kovatchev, 2008).
//
// At knots 15 minutes apart, e[0] = z[0], e[k] = pacf (e[k - 1] + z[k]) and the noise is
// xi + lambda sinh((e - gamma) / delta). Blocks of 11 knots are joined by a not-a-knot cubic spline.
#pragma once

#include <cstdint>
#include <span>

#include "optant/support/random.hpp"

namespace optant::glucose {

struct Sensor {
  double pacf, gamma, lambda, delta, xi;
  int period;

  // Each value is a pure function of the key, its replication and its minute.
  void noise(random::Key key, std::span<const std::int64_t> replications, std::span<const std::int64_t> minutes,
             double* out) const;

  // Throws if the normals, one a knot, stop short of the minute's block.
  double noise_from(std::span<const double> normals, std::int64_t minute) const;
};

}  // namespace optant::glucose
