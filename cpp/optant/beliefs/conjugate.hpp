// The conjugate beliefs about one mean reward. V is double, or SIMD lanes with a separate case in each.
//
// A belief is an aggregate of `size` parts, of which rewards change the first `learned`. It has:
//
//   after(reward)           the belief once that reward is seen
//   estimate()              of the mean reward
//   draw(Luck)              of the mean reward, or of something that ranks as it does, from one draw's random numbers
//   tail(bar)               see tail.hpp
//   above(bar, distance)    the draw at that distance above the bar
//   sag(bar, distance)      how far the log density there lies below its tangent at the bar
//   Density                 see density.hpp
//   sound()                 whether finite parts are in range
#pragma once

#include <utility>

#include "optant/support/simd.hpp"

namespace optant::beliefs {

// The belief whose parts are part(0), part(1), ...
template <class Belief, class Part>
OPTANT_INLINE Belief from_parts(Part part) {
  return [&]<std::size_t... At>(std::index_sequence<At...>)
             OPTANT_KERNEL { return Belief{part(At)...}; }(std::make_index_sequence<Belief::size>{});
}

}  // namespace optant::beliefs
