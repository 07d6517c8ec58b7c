// A Beta belief about the chance p of a reward of 1.
#pragma once

#include <array>
#include <cmath>

#include "optant/beliefs/density.hpp"
#include "optant/beliefs/squeeze.hpp"
#include "optant/beliefs/tail.hpp"
#include "optant/support/gamma.hpp"

namespace optant::beliefs {

// Draws and bars are odds, p / (1 - p): they rank as p does, and are a ratio of two gamma draws.
template <class V>
struct Beta {
  V alpha;
  V beta;

  template <class Lanes>
  using In = Beta<Lanes>;
  static constexpr std::size_t size = 2, learned = 2;
  static constexpr double least_draw = 0;
  OPTANT_INLINE std::array<V, size> parts() const { return {alpha, beta}; }
  bool sound() const { return alpha > 0 && beta > 0 && alpha + beta < 1e15; }

  OPTANT_INLINE Beta after(const V& reward) const { return {alpha + reward, beta + (1.0 - reward)}; }
  OPTANT_INLINE V estimate() const { return alpha / (alpha + beta); }

  // The random numbers of one draw: a normal and a uniform for each gamma.
  struct alignas(sizeof(V)) Luck {
    V z_over, u_over, z_under, u_under;

    OPTANT_INLINE static Luck from(random::Generator<simd::WordsLike<V>>& generator) {
      return {generator.normal(), generator.uniform(), generator.normal(), generator.uniform()};
    }
  };

  OPTANT_INLINE V draw(const Luck& luck) const {
    const V one = simd::splat<V>(1.0);
    const unsigned small = simd::below(simd::min(alpha, beta), one);
    if (small == 0) [[likely]] {
      return large_odds(luck, alpha, beta);
    }
    // A gamma draw of a shape below 1 is one of that shape + 1, times u^(1 / shape).
    V odds = large_odds(luck, alpha < one ? alpha + one : alpha, beta < one ? beta + one : beta);
    const auto seed = simd::bit_cast<simd::WordsLike<V>>(luck.u_over);
    const Beta shapes = *this;
    simd::for_lanes(small, [&](int lane) OPTANT_KERNEL {
      using simd::lane_of;
      const double log_factor =
          log_shrinkage(lane_of(shapes.alpha, lane), lane_of(shapes.beta, lane), lane_of(seed, lane));
      simd::set_lane(odds, lane, squeezed_product(lane_of(odds, lane), log_factor));
    });
    return odds;
  }

  // Distances above the bar are in log odds, whose density is log-concave for every alpha and beta.
  OPTANT_INLINE Tail<V> tail(const V& bar) const {
    const V both = alpha + beta;
    return {alpha * simd::log(bar) - both * simd::log(1.0 + bar) - log_beta(),
            rate_if_plain<V>(bar, both * (bar / (1.0 + bar)) - alpha)};
  }

  double above(double bar, double distance) const { return squeezed_product(bar, distance); }

  double sag(double bar, double distance) const {
    const double miss = 1 / (1 + bar);
    return (alpha + beta) * (std::log(miss * (bar + std::exp(-distance))) + miss * distance);
  }

  // Of the log odds.
  struct Density {
    double alpha, beta, log_beta, centre, width;

    explicit Density(const Beta& belief) : alpha(belief.alpha), beta(belief.beta), log_beta(belief.log_beta()) {
      const double over = std::max(alpha, 1.0), under = std::max(beta, 1.0);
      centre = std::log(over / under);
      width = std::sqrt(1 / over + 1 / under);
    }

    struct Point {
      double log_hit, log_miss, hit, miss;
    };

    static Point point(double x) {
      const double odds = std::exp(-std::abs(x)), likelier = 1 / (1 + odds), log = std::log(likelier);
      return x > 0 ? Point{log, log - x, likelier, odds * likelier} : Point{log + x, log, odds * likelier, likelier};
    }

    Height at(const Point& p) const {
      return {alpha * p.log_hit + beta * p.log_miss - log_beta, alpha * p.miss - beta * p.hit,
              (alpha + beta) * p.hit * p.miss};
    }
  };

 private:
  OPTANT_INLINE V log_beta() const {
    return simd::log_gamma(alpha) + simd::log_gamma(beta) - simd::log_gamma<V>(alpha + beta);
  }

  OPTANT_INLINE static V large_odds(const Luck& luck, const V& alpha, const V& beta) {
    const auto over = random::large_gamma_in_lanes(alpha, luck.z_over, luck.u_over);
    const auto under = random::large_gamma_in_lanes(beta, luck.z_under, luck.u_under);
    return (over.numerator * under.denominator) / (under.numerator * over.denominator);
  }

  [[gnu::noinline]] static double log_shrinkage(double alpha, double beta, std::uint64_t seed) {
    auto spare = random::Generator<>::hashed(seed);
    const double over = alpha < 1 ? spare.exponential() / alpha : 0;
    const double under = beta < 1 ? spare.exponential() / beta : 0;
    return under - over;
  }
};

}  // namespace optant::beliefs
