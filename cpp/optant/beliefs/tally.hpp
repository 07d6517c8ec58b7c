// What the rewards of an alternative have shown: all that a conjugate belief needs.
#pragma once

namespace optant::beliefs {

// Here and in the beliefs, V is double, or SIMD lanes with a separate case in each.
template <class V>
struct Tally {
  V count;
  V sum;
};

}  // namespace optant::beliefs
