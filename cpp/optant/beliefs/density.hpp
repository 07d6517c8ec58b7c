// A belief's density, in the form that quadrature needs.
//
// Each conjugate belief has a `Density`, on an axis that ranks as the mean reward does and that its family shares:
//
//   double centre, width   where its body lies, and the size of its finest feature
//   static point(x)        what all densities of the family need to know of x
//   Height at(point)
#pragma once

#include <algorithm>
#include <cmath>

namespace optant::beliefs {

struct Height {
  double log;
  double slope;  // of the logarithm
  double bend;   // minus the slope's own slope
};

// A grid needs steps that rounding does not swallow.
inline double resolvable(double width, double centre) { return std::max(width, 1e-13 * std::abs(centre)); }

}  // namespace optant::beliefs
