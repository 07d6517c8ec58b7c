// Sums of products of columns, from which every linear model of a set of rows follows.
#pragma once

#include <algorithm>

#include "optant/questionnaire/table.hpp"
#include "optant/support/team.hpp"

namespace optant::questionnaire {

class Gram {
 public:
  // `width` is a multiple of 8.
  explicit Gram(int width) : width_(width), sums_(std::size_t(width) * width) {}

  // Adds these rows of a matrix. Each sum runs in the rows' order, whatever the instruction set.
  void add(const double* cells, int stride, Rows rows, Team& team);

  double operator()(int i, int j) const { return sums_[std::size_t(std::max(i, j)) * width_ + std::min(i, j)]; }

 private:
  int width_;
  std::vector<double> sums_;
};

// The sums over the rows of `whole` that are not in `without`.
struct Moments {
  const Gram& whole;
  const Gram* without = nullptr;

  double operator()(int i, int j) const { return without ? whole(i, j) - (*without)(i, j) : whole(i, j); }
};

}  // namespace optant::questionnaire
