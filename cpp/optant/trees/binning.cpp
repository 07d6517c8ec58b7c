#include "optant/trees/binning.hpp"

#include <algorithm>
#include <cmath>

namespace optant::trees {
namespace {

// Bisects for several rows side by side and without branches, so that none waits on its own chain of loads.
template <std::size_t Rows>
void bin_rows(Matrix<const double> features, const double* edges, Matrix<Code> codes, std::size_t first,
              std::size_t feature) {
  double values[Rows];
  std::size_t below[Rows] = {};
  for (std::size_t row = 0; row < Rows; ++row) values[row] = features[first + row][feature];
#pragma GCC unroll 8
  for (std::size_t step = code_count / 2; step > 0; step /= 2) {
    for (std::size_t row = 0; row < Rows; ++row) below[row] += step * (edges[below[row] + step - 1] < values[row]);
  }
  for (std::size_t row = 0; row < Rows; ++row)
    codes[first + row][feature] = std::isnan(values[row]) ? missing : static_cast<Code>(below[row]);
}

}  // namespace

void bin_features(Matrix<const double> features, Matrix<const double> edges, Matrix<Code> codes, Team& team) {
  const std::size_t block_rows = std::clamp<std::size_t>((1 << 20) / features.columns, 1, 256);
  team.for_each((features.rows + block_rows - 1) / block_rows, [&](std::size_t block, int) {
    const std::size_t begin = block * block_rows, end = std::min(begin + block_rows, features.rows);
    for (std::size_t feature = 0; feature < features.columns; ++feature) {
      std::size_t row = begin;
      for (; row + 8 <= end; row += 8) bin_rows<8>(features, edges[feature], codes, row, feature);
      for (; row < end; ++row) bin_rows<1>(features, edges[feature], codes, row, feature);
    }
  });
}

}  // namespace optant::trees
