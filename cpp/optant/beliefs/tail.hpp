// The upper tail of a log-concave density, which lies under the tangent to its logarithm.
#pragma once

namespace optant::beliefs {

// At a distance d above the bar, the density is at most exp(log_height - rate d).
// If rate > 0, the chance of a draw above the bar is therefore at most exp(log_height) / rate.
template <class V>
struct Tail {
  V log_height;
  V rate;
};

}  // namespace optant::beliefs
