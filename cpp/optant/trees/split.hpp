// What a split rule returns, and where the threshold then falls.
#pragma once

#include <cstdint>

#include "optant/trees/forest.hpp"

namespace optant::trees {

enum class MissingSide { absent, right, left };

struct Split {
  std::uint32_t feature;
  MissingSide missing_side;
  // The highest code on the left and the lowest on the right. Where only missing values go right, that is `missing`.
  int last_left;
  int first_right;
  double gain;
  double left_weight;
  double right_weight;

  // The threshold lies midway. If the node saw no missing value, later ones follow the majority.
  Node node(std::size_t step) const {
    const int shift =
        missing_side == MissingSide::absent ? left_weight > right_weight : missing_side == MissingSide::left;
    const int threshold = first_right == missing ? missing - 1 : (last_left + first_right - 1) / 2 + shift;
    return Node::branch(step, 2 * feature + shift, static_cast<Code>(threshold));
  }
};

}  // namespace optant::trees
