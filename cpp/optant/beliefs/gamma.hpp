// A Gamma belief about a rate: of events that a Poisson reward counts, or whose exponential wait is the reward.
#pragma once

#include <array>
#include <cmath>

#include "optant/beliefs/density.hpp"
#include "optant/beliefs/gamma_draw.hpp"
#include "optant/beliefs/squeeze.hpp"
#include "optant/beliefs/tail.hpp"

namespace optant::beliefs {

// Draws and bars are mean rewards: the unknown rate, or its inverse for `Waits`.
template <class V, bool Waits>
struct Gamma {
  V shape;
  V rate;

  template <class Lanes>
  using In = Gamma<Lanes, Waits>;
  static constexpr std::size_t size = 2, learned = 2;
  static constexpr double least_draw = 0;
  OPTANT_INLINE std::array<V, size> parts() const { return {shape, rate}; }
  bool sound() const { return shape > 0 && rate > 0; }

  OPTANT_INLINE Gamma after(const V& reward) const {
    return Waits ? Gamma{shape + 1.0, rate + reward} : Gamma{shape + reward, rate + 1.0};
  }

  // The mean reward at the expected rate. The expected wait itself can be infinite.
  OPTANT_INLINE V estimate() const { return Waits ? rate / shape : shape / rate; }

  struct alignas(sizeof(V)) Luck {
    V z, u;

    OPTANT_INLINE static Luck from(random::Generator<simd::WordsLike<V>>& generator) {
      return {generator.normal(), generator.uniform()};
    }
  };

  OPTANT_INLINE V draw(const Luck& luck) const {
    const auto [over, under] = raised_gamma_draw(shape, luck.z, luck.u);
    V drawn = Waits ? (under * rate) / over : over / (under * rate);
    for_small_shapes(shape, luck.u, [&](int lane, double log_factor) OPTANT_KERNEL {
      simd::set_lane(drawn, lane, squeezed_product(simd::lane_of(drawn, lane), sign * log_factor));
    });
    return drawn;
  }

  // Distances above the bar are in logarithms.
  OPTANT_INLINE Tail<V> tail(const V& bar) const {
    const V ratio = rate_ratio(bar);
    return {log_gamma_peak(shape) + shape * (simd::log(ratio) - (ratio - 1.0)),
            rate_if_plain<V>(bar, sign * shape * (ratio - 1.0))};
  }

  double above(double bar, double distance) const { return squeezed_product(bar, distance); }

  double sag(double bar, double distance) const {
    return shape * rate_ratio(bar) * (std::expm1(sign * distance) - sign * distance);
  }

  // Of the logarithm of the mean reward.
  struct Density {
    double shape, mode, log_peak, centre, width;

    explicit Density(const Gamma& belief)
        : shape(std::min(belief.shape, 1e22)),
          mode(std::log(belief.estimate())),
          log_peak(log_gamma_peak(shape)),
          centre(shape < 1 ? mode - sign * std::log(shape) : mode),
          width(1 / std::sqrt(std::max(shape, 1.0))) {}

    static double point(double x) { return x; }

    Height at(double x) const {
      const double log_ratio = std::min(sign * (x - mode), 500.0), excess = std::expm1(log_ratio);
      return {log_peak + shape * (log_ratio - excess), -sign * shape * excess, shape * (1 + excess)};
    }
  };

 private:
  static constexpr double sign = Waits ? -1 : 1;

  // The rate that the bar stands for, over the expected rate.
  OPTANT_INLINE V rate_ratio(const V& bar) const { return Waits ? rate / (shape * bar) : bar * rate / shape; }
};

template <class V>
using GammaCounts = Gamma<V, false>;
template <class V>
using GammaWaits = Gamma<V, true>;

}  // namespace optant::beliefs
