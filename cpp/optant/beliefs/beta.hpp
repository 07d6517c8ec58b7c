// A Beta belief about the chance p of a reward of 1.
#pragma once

#include <bit>
#include <cmath>
#include <cstddef>

#include "optant/beliefs/tail.hpp"
#include "optant/beliefs/tally.hpp"
#include "optant/support/gamma.hpp"
#include "optant/support/noise.hpp"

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

  // The random numbers for `count` draws: those of the numerators, then those of the denominators.
  struct Luck {
    const double* normals;
    const double* uniforms;
    std::size_t count;
  };
  static Luck luck(random::Noise& noise, std::size_t count) {
    return {noise.normals(2 * count), noise.uniforms(2 * count), count};
  }

  // The draws from number `at` on, in the lanes whose bits are set in `wanted`.
  OPTANT_INLINE V draw(const Luck& luck, std::size_t at, unsigned wanted, random::Generator& generator) const {
    const auto attempt = [&](const V& shape, std::size_t from) OPTANT_KERNEL {
      return random::GammaAttempt<V>(shape, simd::load<V>(luck.normals + from), simd::load<V>(luck.uniforms + from));
    };
    const auto over = attempt(alpha, at);
    const auto under = attempt(beta, luck.count + at);
    const V odds = (over.cube() * under.root) / (under.cube() * over.root);
    const unsigned large = simd::at_least(simd::min(alpha, beta), simd::splat<V>(1.0));
    unsigned doubtful = wanted & ~(over.surely_accepted() & under.surely_accepted() & large);
    if (doubtful == 0) [[likely]] {
      return odds;
    }
    constexpr int width = simd::width_of<V>;
    double alphas[width], betas[width], settled[width];
    simd::store(alphas, alpha);
    simd::store(betas, beta);
    simd::store(settled, odds);
    for (; doubtful != 0; doubtful &= doubtful - 1) {
      const int lane = std::countr_zero(doubtful);
      settled[lane] = settle(alphas[lane], betas[lane], luck, at + lane, generator);
    }
    return simd::load<V>(settled);
  }

  [[gnu::noinline]] double draw(random::Generator& generator) const {
    const double log_over = random::log_gamma_draw(generator, alpha);
    return std::exp(log_over - random::log_gamma_draw(generator, beta));
  }

  // Distances above the bar are in log odds, whose density is log-concave for every alpha and beta.
  OPTANT_INLINE Tail<V> tail(double bar) const {
    const V both = alpha + beta;
    const V log_beta = simd::log_gamma(alpha) + simd::log_gamma(beta) - simd::log_gamma(both);
    return {alpha * simd::log(bar) - both * simd::log(1 + bar) - log_beta, both * (bar / (1 + bar)) - alpha};
  }

  double above(double bar, double distance) const { return bar * std::exp(distance); }

  // How far the log density lies below its tangent at the bar.
  double sag(double bar, double distance) const {
    const double miss = 1 / (1 + bar);
    return (alpha + beta) * (std::log(miss * (bar + std::exp(-distance))) + miss * distance);
  }

 private:
  [[gnu::noinline]] static double settle(double alpha, double beta, Luck luck, std::size_t at,
                                         random::Generator& generator) {
    if (alpha < 1 || beta < 1) return Beta<double>{alpha, beta}.draw(generator);
    const double over = random::large_gamma(generator, alpha, luck.normals[at], luck.uniforms[at]);
    return over / random::large_gamma(generator, beta, luck.normals[luck.count + at], luck.uniforms[luck.count + at]);
  }
};

}  // namespace optant::beliefs
