#include "optant/linear/subspace.hpp"

#include <Eigen/Core>

namespace optant::linear {
namespace {

using Vector = Eigen::Map<Eigen::VectorXd>;

Eigen::VectorXd projection(const std::vector<double>& basis, const Vector& vector) {
  const Eigen::Map<const Eigen::MatrixXd> columns(basis.data(), vector.size(), basis.size() / vector.size());
  return columns * (columns.transpose() * vector);
}

}  // namespace

double dot(std::span<const double> a, std::span<const double> b) {
  using Slice = Eigen::Map<const Eigen::VectorXd>;
  return Slice(a.data(), a.size()).dot(Slice(b.data(), a.size()));
}

std::span<const double> Subspace::extend(std::span<const double> vector) {
  std::vector<double> direction(vector.begin(), vector.end());
  remove_from(direction);
  Vector(direction.data(), direction.size()).stableNormalize();
  basis.insert(basis.end(), direction.begin(), direction.end());
  return std::span(basis).last(vector.size());
}

void Subspace::keep_in(std::span<double> vector) const {
  Vector values(vector.data(), vector.size());
  values = projection(basis, values);
}

void Subspace::remove_from(std::span<double> vector) const {
  if (basis.empty()) return;
  Vector values(vector.data(), vector.size());
  // A pass that cancels most of the vector leaves rounding error inside the subspace, for the next pass to remove.
  double size_before = 0;
  do {
    size_before = values.lpNorm<Eigen::Infinity>();
    values -= projection(basis, values);
  } while (values.lpNorm<Eigen::Infinity>() < 0.5 * size_before);
}

}  // namespace optant::linear
