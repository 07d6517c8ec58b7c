// Growing trees: which rows share a leaf. What a leaf then decides is in leaves.hpp.
#pragma once

#include <optional>
#include <vector>

#include "optant/support/random.hpp"
#include "optant/support/team.hpp"
#include "optant/trees/forest.hpp"

namespace optant::trees {

struct TrainingSet {
  Matrix<const Code> codes;
  std::span<const double> weights;
  // Seven numbers a row, whose variance the splits reduce, and then a zero. Squares of their sums must fit a float.
  Matrix<const float> responses;
  // If given, splits minimise these losses, and turn to the responses only where no split lowers them.
  std::optional<Matrix<const double>> losses;
};

struct Growth {
  std::size_t sample_size;
  // Whether half of a tree's sample chooses the splits, and only the other half fills the leaves.
  bool honest;
  std::size_t max_depth;
  std::size_t features_per_split;
  double min_leaf_weight;
  random::Key key;

  std::size_t member_count() const { return honest ? (sample_size + 1) / 2 : sample_size; }
};

struct Tree {
  std::vector<Node> nodes;
  std::vector<std::uint32_t> leaf_ends;  // positions in the tree's members
};

// Grows a tree for each row of `members`, and fills that row with the tree's members, leaf after leaf.
// Samples are drawn without replacement. A tree depends on the key and its own number alone.
std::vector<Tree> grow_trees(const TrainingSet& data, const Growth& growth, Matrix<std::uint32_t> members, Team& team);

// Sets sampled[tree][row] to whether that tree has the row in its sample, in either half.
void mark_samples(random::Key key, std::size_t sample_size, Matrix<bool> sampled, Team& team);

}  // namespace optant::trees
