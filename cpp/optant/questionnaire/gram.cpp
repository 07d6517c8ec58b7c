#include "optant/questionnaire/gram.hpp"

#include "optant/support/simd.hpp"

namespace optant::questionnaire {

void Gram::add(const double* cells, int stride, Rows rows, Team& team) {
  constexpr std::size_t chunk = 32;  // rows that stay in the first cache
  for (std::size_t start = 0; start < rows.size(); start += chunk) {
    if (start * width_ % 16384 < chunk * width_ && start > 0) team.checkpoint();
    const std::size_t count = std::min(chunk, rows.size() - start);
    const double* from[chunk];
    for (std::size_t at = 0; at < count; ++at) from[at] = cells + std::size_t(rows[start + at]) * stride;
    simd::dispatch([&]<int W>() OPTANT_KERNEL {
      using V = simd::Doubles<W>;
      const std::size_t width = width_;
      for (std::size_t i = 0; i < width; i += 8) {
        for (std::size_t j = 0; j < i + 8; j += W) {
          double* tile = sums_.data() + i * width + j;
          V sums[8];
#pragma GCC unroll 8
          for (int line = 0; line < 8; ++line) sums[line] = simd::load<V>(tile + line * width);
          for (std::size_t at = 0; at < count; ++at) {
            const V lanes = simd::load<V>(from[at] + j);
#pragma GCC unroll 8
            for (int line = 0; line < 8; ++line) sums[line] += lanes * from[at][i + line];
          }
#pragma GCC unroll 8
          for (int line = 0; line < 8; ++line) simd::store(tile + line * width, sums[line]);
        }
      }
    });
  }
}

}  // namespace optant::questionnaire
