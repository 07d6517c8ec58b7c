// A Beta belief about the chance p of a reward of 1.
#pragma once

#include <cmath>

#include "optant/beliefs/tail.hpp"
#include "optant/beliefs/tally.hpp"
#include "optant/support/gamma.hpp"

namespace optant::beliefs {

// Draws and bars are odds, p / (1 - p): they rank as p does, and are a ratio of two gamma draws.
template <class V>
struct Beta {
  V alpha;
  V beta;

  template <class Lanes>
  OPTANT_INLINE Beta<Lanes> updated(const Tally<Lanes>& tally) const {
    return {alpha + tally.sum, beta + (tally.count - tally.sum)};
  }

  OPTANT_INLINE V mean() const { return alpha / (alpha + beta); }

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
      const double factor = shrinkage(lane_of(shapes.alpha, lane), lane_of(shapes.beta, lane), lane_of(seed, lane));
      simd::set_lane(odds, lane, lane_of(odds, lane) * factor);
    });
    return odds;
  }

  // Distances above the bar are in log odds, whose density is log-concave for every alpha and beta.
  OPTANT_INLINE Tail<V> tail(const V& bar) const {
    const V both = alpha + beta;
    const V log_beta = simd::log_gamma(alpha) + simd::log_gamma(beta) - simd::log_gamma(both);
    return {alpha * simd::log(bar) - both * simd::log(1.0 + bar) - log_beta, both * (bar / (1.0 + bar)) - alpha};
  }

  double above(double bar, double distance) const { return bar * std::exp(distance); }

  // How far the log density lies below its tangent at the bar.
  double sag(double bar, double distance) const {
    const double miss = 1 / (1 + bar);
    return (alpha + beta) * (std::log(miss * (bar + std::exp(-distance))) + miss * distance);
  }

 private:
  OPTANT_INLINE static V large_odds(const Luck& luck, const V& alpha, const V& beta) {
    const auto over = random::large_gamma_in_lanes(alpha, luck.z_over, luck.u_over);
    const auto under = random::large_gamma_in_lanes(beta, luck.z_under, luck.u_under);
    return (over.numerator * under.denominator) / (under.numerator * over.denominator);
  }

  [[gnu::noinline]] static double shrinkage(double alpha, double beta, std::uint64_t seed) {
    auto spare = random::Generator<>::hashed(seed);
    const double over = alpha < 1 ? spare.exponential() / alpha : 0;
    const double under = beta < 1 ? spare.exponential() / beta : 0;
    return std::exp(under - over);
  }
};

}  // namespace optant::beliefs
