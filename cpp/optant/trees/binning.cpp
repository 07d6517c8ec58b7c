#include "optant/trees/binning.hpp"

#include <algorithm>

namespace optant::trees {

void bin_features(Matrix<const double> features, Matrix<const double> edges, Matrix<Code> codes, Team& team) {
  const std::size_t block_rows = std::clamp<std::size_t>((1 << 20) / features.columns, 1, 256);
  team.for_each((features.rows + block_rows - 1) / block_rows, [&](std::size_t block, int) {
    const std::size_t begin = block * block_rows, end = std::min(begin + block_rows, features.rows);
    for (std::size_t feature = 0; feature < features.columns; ++feature) {
      for (std::size_t row = begin; row < end; ++row)
        codes[row][feature] = code_of(features[row][feature], edges[feature]);
    }
  });
}

}  // namespace optant::trees
