// An orthonormal basis that grows by one vector at a time.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace optant::linear {

// The sum of a[i] * b[i], by Eigen, which stays out of the headers that SIMD kernels include.
double dot(std::span<const double> a, std::span<const double> b);

// Gram-Schmidt rather than Householder: it keeps a small component accurate beside a large one.
struct Subspace {
  // Adds the direction of `vector` that the basis lacks, and returns it.
  std::span<const double> extend(std::span<const double> vector);

  // Each replaces `vector` by its orthogonal projection: onto the subspace, or onto its complement.
  void keep_in(std::span<double> vector) const;
  void remove_from(std::span<double> vector) const;

  std::vector<double> basis;  // one vector after another
};

}  // namespace optant::linear
