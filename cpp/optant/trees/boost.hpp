// Shallow trees, grown one after another, that lower the sum over rows of slope * step + curvature * step^2 / 2.
// The curvatures should average about 1.
#pragma once

#include <vector>

#include "optant/support/random.hpp"
#include "optant/support/team.hpp"
#include "optant/trees/forest.hpp"

namespace optant::trees {

// A row's place in a tree is one byte.
inline constexpr int max_boosted_depth = 7;

struct Parabolas {
  Matrix<const Code> columns;  // a row per feature; any cases beyond those with a parabola only follow the trees
  std::span<const double> slopes;
  std::span<const double> curvatures;
  std::span<const double> weights;
};

struct Boosting {
  std::size_t trees;
  int depth;
  std::size_t slots;  // a power of two, from 4; every code but `missing` is below slots - 1
  std::size_t features_per_tree;
  double subsample;
  double min_leaf_weight;
  double ridge;     // a leaf of weight w takes the share w / (w + ridge) of its step
  double max_step;  // of a leaf, before the learning rate
  double learning_rate;
  random::Key key;
  std::uint64_t round;
};

// As in Forest, with a step for each leaf.
struct BoostedTrees {
  std::vector<Node> nodes;
  std::vector<std::int64_t> node_counts;
  std::vector<double> values;
};

// Fills `steps` with each case's sum over the trees.
BoostedTrees boost(const Parabolas& data, const Boosting& settings, std::span<double> steps, Team& team);

}  // namespace optant::trees
