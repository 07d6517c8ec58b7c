#include "optant/support/noise.hpp"

#include <bit>
#include <numbers>

namespace optant::random {
namespace {

// Layers of equal area cover exp(-x^2 / 2). Layer i reaches out to edge[i], from height[i] up to height[i + 1].
// Layer 0 stands for its rectangle and the tail together.
struct Ziggurat {
  static constexpr std::size_t layers = 1024;
  static constexpr double tail_start = 4.038849846109505;  // with which the last layer ends at height 1

  std::array<double, layers + 1> edge{};
  std::array<double, layers + 1> height{};

  Ziggurat() {
    edge[1] = tail_start;
    height[1] = std::exp(-tail_start * tail_start / 2);
    const double tail = std::sqrt(std::numbers::pi / 2) * std::erfc(tail_start / std::numbers::sqrt2);
    const double area = tail_start * height[1] + tail;
    edge[0] = area / height[1];
    for (std::size_t layer = 2; layer < layers; ++layer) {
      height[layer] = height[layer - 1] + area / edge[layer - 1];
      edge[layer] = std::sqrt(-2 * std::log(height[layer]));
    }
    height[layers] = 1;
  }
};

const Ziggurat ziggurat;

std::size_t layer_of(std::uint64_t bits) { return bits % Ziggurat::layers; }

// Uniform on (-1, 1), from bits that `layer_of` does not use.
template <class U>
OPTANT_INLINE simd::DoublesLike<U> across(const U& bits) {
  return 2.0 * uniform(bits) - 1.0;
}

double tail_draw(Generator& spare) {
  while (true) {
    const double excess = spare.exponential() / Ziggurat::tail_start;
    if (2 * spare.exponential() > excess * excess) return Ziggurat::tail_start + excess;
  }
}

double normal_from(std::uint64_t bits, Generator& spare) {
  for (;; bits = spare.bits()) {
    const std::size_t layer = layer_of(bits);
    const double x = across(bits) * ziggurat.edge[layer];
    if (std::abs(x) < ziggurat.edge[layer + 1]) return x;
    if (layer == 0) return std::copysign(tail_draw(spare), x);
    const double low = ziggurat.height[layer];
    if (low + spare.uniform() * (ziggurat.height[layer + 1] - low) < std::exp(-x * x / 2)) return x;
  }
}

// edge[layer + offset] for the layers of consecutive draws.
template <std::size_t... Lane>
OPTANT_INLINE auto edges(const std::uint64_t* bits, std::size_t offset, std::index_sequence<Lane...>) {
  return simd::Doubles<sizeof...(Lane)>{ziggurat.edge[layer_of(bits[Lane]) + offset]...};
}

}  // namespace

double Generator::normal() { return normal_from(bits(), *this); }

template <int W, class Emit>
OPTANT_INLINE void Noise::generate(Emit emit) {
  using U = simd::Words<W>;
  for (std::size_t first = 0; first < streams; first += W) {
    Xoshiro<U> lanes{simd::load<U>(&state_.a[first]), simd::load<U>(&state_.b[first]), simd::load<U>(&state_.c[first]),
                     simd::load<U>(&state_.d[first])};
    for (std::size_t at = first; at < stock_size; at += streams) emit(at, lanes.next());
    simd::store(&state_.a[first], lanes.a);
    simd::store(&state_.b[first], lanes.b);
    simd::store(&state_.c[first], lanes.c);
    simd::store(&state_.d[first], lanes.d);
  }
}

void Noise::start(Key key, std::uint64_t replication) {
  simd::dispatch([&]<int W>() OPTANT_KERNEL {
    using U = simd::Words<W>;
    for (std::size_t first = 0; first < streams; first += W) {
      const auto lanes = Xoshiro<U>::seeded(key, simd::splat<U>(replication), simd::lane_indices<W>() + (first + 1));
      simd::store(&state_.a[first], lanes.a);
      simd::store(&state_.b[first], lanes.b);
      simd::store(&state_.c[first], lanes.c);
      simd::store(&state_.d[first], lanes.d);
    }
  });
  spare_.start(key, replication, streams + 1);
  normals_.used = uniforms_.used = stock_size;
}

void Noise::restock_uniforms() {
  simd::dispatch([this]<int W>() OPTANT_KERNEL {
    double* values = uniforms_.values.data();
    generate<W>([=](std::size_t at, const auto& bits) OPTANT_KERNEL { simd::store(values + at, uniform(bits)); });
  });
  uniforms_.used = 0;
}

void Noise::restock_normals() {
  simd::dispatch([this]<int W>() OPTANT_KERNEL {
    using V = simd::Doubles<W>;
    using U = simd::Words<W>;
    double* values = normals_.values.data();
    alignas(64) std::uint64_t bits[stock_size];
    generate<W>([&](std::size_t at, const U& lanes) OPTANT_KERNEL { simd::store(bits + at, lanes); });

    for (std::size_t start = 0; start < stock_size; start += 64) {
      std::uint64_t outside = 0;
#pragma GCC unroll 8
      for (std::size_t lane = 0; lane < 64; lane += W) {
        const std::uint64_t* from = bits + start + lane;
        const V x = across(simd::load<U>(from)) * edges(from, 0, std::make_index_sequence<W>{});
        const V size = simd::bit_cast<V>(simd::bit_cast<U>(x) & (~std::uint64_t{0} >> 1));
        outside |= std::uint64_t{simd::at_least(size, edges(from, 1, std::make_index_sequence<W>{}))} << lane;
        simd::store(values + start + lane, x);
      }
      for (; outside != 0; outside &= outside - 1) {
        const std::size_t at = start + std::countr_zero(outside);
        values[at] = normal_from(bits[at], spare_);
      }
    }
  });
  normals_.used = 0;
}

}  // namespace optant::random
