#include "optant/beliefs/stack.hpp"

namespace optant::beliefs {
namespace {

// Row r of `to` gains or loses weights[k * weight_stride + r] x vector k.
struct Sum {
  const double* vectors;
  std::size_t count, length, stride;
  const double* weights;
  std::size_t weight_stride;
  double* to;
};

// As many tiles of Rows x Across registers as fit from `at` on, then narrower ones.
template <int W, bool Subtract, int Rows, int Across>
OPTANT_INLINE void add_tiles(const Sum sum, std::size_t at = 0) {
  using V = simd::Doubles<W>;
  for (; at + Across * W <= sum.length; at += Across * W) {
    V tile[Rows * Across];
    const auto cell = [&](int place)
                          OPTANT_KERNEL { return sum.to + place / Across * sum.stride + at + place % Across * W; };
#pragma GCC unroll 16
    for (int place = 0; place < Rows * Across; ++place) tile[place] = simd::load<V>(cell(place));
    const double *vector = sum.vectors + at, *weights = sum.weights;
    for (std::size_t left = sum.count; left > 0; --left, vector += sum.stride, weights += sum.weight_stride) {
#pragma GCC unroll 16
      for (int place = 0; place < Rows * Across; ++place) {
        const V term = weights[place / Across] * simd::load<V>(vector + place % Across * W);
        tile[place] = Subtract ? tile[place] - term : tile[place] + term;
      }
    }
#pragma GCC unroll 16
    for (int place = 0; place < Rows * Across; ++place) simd::store(cell(place), tile[place]);
  }
  if constexpr (Across > 1) add_tiles<W, Subtract, Rows, Across / 2>(sum, at);
}

}  // namespace

void Stack::add_to(double* to, const double* weights) const {
  if (size_ == 0) return;
  const Sum sum{numbers_.data(), size_, length_, stride_, weights, 1, to};
  simd::dispatch([&]<int W>() OPTANT_KERNEL { add_tiles<W, false, 1, 8>(sum); });
}

void Stack::subtract_row(std::size_t row, double* from) const {
  if (size_ == 0) return;
  const Sum sum{numbers_.data(), size_, length_, stride_, numbers_.data() + row, stride_, from};
  simd::dispatch([&]<int W>() OPTANT_KERNEL { add_tiles<W, true, 1, 8>(sum); });
}

void Stack::subtract_from(Stack& matrix) const {
  if (size_ == 0) return;
  simd::dispatch([&]<int W>() OPTANT_KERNEL {
    constexpr int rows = 4, across = W == 8 ? 4 : 2;
    for (std::size_t row = 0; row < length_; row += rows) {
      add_tiles<W, true, rows, across>(
          {numbers_.data(), size_, length_, stride_, numbers_.data() + row, stride_, matrix[row]});
    }
  });
}

}  // namespace optant::beliefs
