// A summary of some rewards: enough for every conjugate belief to learn from all of them at once.
#pragma once

namespace optant::beliefs {

template <class V>
struct Sample {
  V count;
  V mean;
  V spread;  // the sum of squared deviations from the mean
};

}  // namespace optant::beliefs
