// What is read from a factor: the coefficients of least norm, and their covariance.
#pragma once

#include <vector>

#include "optant/linear/factor.hpp"
#include "optant/linear/subspace.hpp"

namespace optant::linear {

// The span of some independent rows, and the coefficients of least norm that fit them exactly (Greville's recursion).
struct ExactFit {
  explicit ExactFit(std::size_t features) : coef(features) {}

  // Fits the rows of U, which gives the factor's own solution of least norm in O(features * rank^2).
  ExactFit(const Factor& factor, const Checkpoint& checkpoint);

  double predict(std::span<const double> x) const;
  void add(std::span<const double> x, double y);

  // Takes in what the factor has learned from rows within the span, in O(features^2), where that is accurate.
  void refresh(const Factor& factor);

  Subspace rows;
  std::vector<double> coef;
};

std::vector<double> minimum_norm_solution(const Factor& factor, const Checkpoint& checkpoint);

// A rank-by-features matrix G, by rows, such that G' G is the pseudo-inverse of X' W X.
std::vector<double> inverse_root(const Factor& factor, const Checkpoint& checkpoint);

}  // namespace optant::linear
