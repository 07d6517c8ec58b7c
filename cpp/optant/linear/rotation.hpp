// Gentleman's Givens rotation without square roots, which adds a row to the factor U' D U of a Gram matrix.
//
// `Number` is a double, or SIMD lanes that hold one model each. Nothing here branches.
#pragma once

#include "optant/support/simd.hpp"

namespace optant::linear {

// Removes one entry of the new row against one row of U.
template <class Number>
struct Rotation {
  Number entry;
  Number keep;
  Number take;

  // Rotates one later column. With one model, `Values` may be lanes across columns.
  // The cheaper `upper += take * (rotated incoming)` would cancel when the new row outweighs the old ones.
  template <class Values>
  OPTANT_INLINE void apply(Values& upper, Values& incoming) const {
    const Values before = incoming;
    incoming = before - entry * upper;
    upper = keep * upper + take * before;
  }
};

// The weight of what is left of the new row. After the last column the row holds the error made before the update,
// and `inverse` is 1 + x' (U' D U)^-1 x.
template <class Number>
struct RowWeight {
  // Carrying the inverse makes each column wait for an addition, not a division.
  Number inverse = simd::splat<Number>(1.0);
  Number value = 1.0 / inverse;

  // Moves the entry's share of the row into `pivot`, an element of D, which must be positive.
  OPTANT_INLINE Rotation<Number> rotate_into(Number& pivot, const Number& entry) {
    const Number ratio = entry / pivot;
    const Number before = inverse;
    pivot += value * (entry * entry);
    inverse += ratio * entry;
    value = 1.0 / inverse;
    return {entry, before * value, ratio * value};
  }
};

}  // namespace optant::linear
