#include "optant/glucose/sensor.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "optant/support/exponential.hpp"

namespace optant::glucose {
namespace {

constexpr int knot_minutes = 15, spans = 10, block_minutes = knot_minutes * spans;

using Knots = std::array<double, spans + 1>;

// The spline's second derivatives. With even spacing, its end conditions give the second and last but one outright.
constexpr Knots curvatures(const Knots& y) {
  Knots bend{}, m{};
  for (int k = 1; k < spans; ++k) bend[k] = y[k - 1] - 2 * y[k] + y[k + 1];
  m[1] = bend[1], m[spans - 1] = bend[spans - 1];
  for (int sweep = 0; sweep < 32; ++sweep)
    for (int k = 2; k < spans - 1; ++k) m[k] = (6 * bend[k] - m[k - 1] - m[k + 1]) / 4;
  m[0] = 2 * m[1] - m[2], m[spans] = 2 * m[spans - 1] - m[spans - 2];
  return m;
}

// Each knot's weight at each minute of a block.
constexpr auto weights = [] {
  std::array<Knots, block_minutes> table{};
  for (int knot = 0; knot <= spans; ++knot) {
    Knots y{};
    y[knot] = 1;
    const Knots m = curvatures(y);
    for (int minute = 0; minute < block_minutes; ++minute) {
      const int k = minute / knot_minutes;
      const double t = double(minute % knot_minutes) / knot_minutes, s = 1 - t;
      table[minute][knot] = s * y[k] + t * y[k + 1] + ((s * s - 1) * s * m[k] + (t * t - 1) * t * m[k + 1]) / 6;
    }
  }
  return table;
}();

// The knots before a block that still matter, to 1e-10: an even number, since normals come in pairs.
int memory(const Sensor& sensor) {
  return sensor.pacf == 0 ? 0 : 2 * static_cast<int>(std::ceil(std::log(1e-10) / std::log(std::abs(sensor.pacf)) / 2));
}

// The noise at `minute`, given normals(i), the normals of knots 2 i and 2 i + 1. Knots are counted in doubles.
template <class V, class Normals>
OPTANT_INLINE V noise_at(const Sensor& sensor, const std::int64_t* minutes, Normals normals) {
  V first{};
  std::array<V, spans + 1> weight{};
  double latest = 0;
  for (int lane = 0; lane < simd::width_of<V>; ++lane) {
    const std::int64_t minute = minutes[lane] - minutes[lane] % sensor.period;
    const auto knot = static_cast<double>(minute / block_minutes * spans);
    simd::set_lane(first, lane, knot);
    latest = std::max(latest, knot);
    for (int k = 0; k <= spans; ++k) simd::set_lane(weight[k], lane, weights[minute % block_minutes][k]);
  }
  V level{}, noise{};
  const auto take = [&](int offset, const V& z) OPTANT_KERNEL {
    level = first + double(offset) > 0.0 ? sensor.pacf * (level + z) : z;
    if (offset < 0 || offset > spans) return;
    const V grown = simd::exp((level - sensor.gamma) / sensor.delta);
    noise += weight[offset] * (sensor.xi + 0.5 * sensor.lambda * (grown - 1.0 / grown));
  };
  for (int offset = -static_cast<int>(std::min<double>(memory(sensor), latest)); offset <= spans; offset += 2) {
    const random::Pair<V> z = normals(simd::to_whole(simd::max(0.5 * (first + double(offset)), V{})));
    take(offset, z.first);
    take(offset + 1, z.second);
  }
  return noise;
}

}  // namespace

void Sensor::noise(random::Key key, std::span<const std::int64_t> replications, std::span<const std::int64_t> minutes,
                   double* out) const {
  simd::dispatch([&]<int W>() OPTANT_KERNEL {
    using U = simd::Words<W>;
    for (std::size_t first = 0; first < minutes.size(); first += W) {
      const std::size_t size = std::min<std::size_t>(W, minutes.size() - first);
      std::int64_t when[W]{};
      U who{};
      for (std::size_t lane = 0; lane < size; ++lane)
        when[lane] = minutes[first + lane], who[lane] = replications[first + lane];
      const auto lanes = noise_at<simd::Doubles<W>>(*this, when, [&](const U& pair) OPTANT_KERNEL {
        return random::normal_pair(random::philox(key, random::Counter<U>{who, pair, U{}, U{}}));
      });
      for (std::size_t lane = 0; lane < size; ++lane) out[first + lane] = lanes[lane];
    }
  });
}

double Sensor::noise_from(std::span<const double> normals, std::int64_t minute) const {
  return noise_at<double>(*this, &minute, [&](std::uint64_t pair) {
    if (2 * pair >= normals.size()) throw std::invalid_argument("the normals stop short of the minute's block");
    return random::Pair<double>{normals[2 * pair], normals[std::min<std::size_t>(2 * pair + 1, normals.size() - 1)]};
  });
}

}  // namespace optant::glucose
