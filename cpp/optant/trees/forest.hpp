// The flat arrays that make up a forest. Python owns them, so that a fitted model is plain data.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace optant::trees {

// A row-major view.
template <class T>
struct Matrix {
  T* data;
  std::size_t rows;
  std::size_t columns;

  T* operator[](std::size_t row) const { return data + row * columns; }
};

// A feature's bin: 0 to 254 in the order of its values, or `missing`.
using Code = std::uint8_t;
inline constexpr int code_count = 256;
inline constexpr Code missing = 255;

// Bounds both a tree's rows and twice the features, which must fit the 24 bits that a node has for them.
inline constexpr std::size_t max_index = std::size_t{1} << 24;

// A row goes right if its code in `column` is above `threshold`. Each feature has two columns, so that missing values
// need no branch: 2f holds the code, with missing on top, and 2f + 1 holds the code plus one, which wraps missing to 0.
// A leaf is a node that sends every row to itself, and keeps its number in place of the column.
struct Node {
  std::uint32_t step;  // from this node to its left child, which the right child follows
  std::uint32_t test;

  static Node branch(std::size_t step, std::uint32_t column, Code threshold) {
    return {static_cast<std::uint32_t>(step), column << 8 | threshold};
  }
  static Node leaf(std::size_t number) { return branch(0, static_cast<std::uint32_t>(number), 255); }

  std::uint32_t column() const { return test >> 8; }
  Code threshold() const { return static_cast<Code>(test); }
  std::uint32_t feature() const { return column() / 2; }
  bool goes_right(Code code) const { return static_cast<Code>(code + column() % 2) > threshold(); }
};

// Tree t has the nodes from first_node[t], its root, up to first_node[t + 1], and likewise for its leaves.
struct Forest {
  std::span<const Node> nodes;
  std::span<const std::int64_t> first_node;
  std::span<const std::int64_t> first_leaf;
  // If given, skipped[tree][row] leaves that tree out of the sum for that row of the codes.
  Matrix<const bool> skipped{};

  std::size_t size() const { return first_node.size() - 1; }
};

}  // namespace optant::trees
