// Upper confidence bounds for `ScoredPolicy`. In each, n counts an arm's pulls, pending ones too.
#pragma once

#include "optant/bandits/divergence.hpp"
#include "optant/bandits/scored_policy.hpp"

namespace optant::bandits {

struct RisingRule {
  template <class V>
  using Memory = Lifetime<V>;
  static constexpr bool rises = true;
};

// Audibert, Munos and Szepesvari (2009): mean + sqrt(2 variance e / n) + 3 scale e / n, with e = exploration ln t.
struct UcbV : RisingRule {
  double exploration;
  double scale;

  double level(const Clock& clock) const { return exploration * simd::log(clock.step); }

  template <class V>
  OPTANT_INLINE V score(const Record<V>& arm, double level) const {
    const V share = level / arm.pulls, variance = arm.spread / simd::max(arm.count, simd::splat<V>(1.0));
    return arm.mean + simd::sqrt<V>(2.0 * variance * share) + 3.0 * scale * share;
  }
};

// Garivier and Cappe (2011): the highest q with n KL(mean, q) <= ln t + c ln ln t.
struct KlUcb : RisingRule {
  enum class Family { bernoulli, poisson, exponential };

  Family family;
  double c;
  double scale;

  double level(const Clock& clock) const {
    const double log = simd::log(std::max(clock.step, 2.0));
    return c == 0 ? log : log + c * simd::log(std::max(log, 1.0));
  }

  template <class V>
  OPTANT_INLINE V score(const Record<V>& arm, double level) const {
    const V mean = arm.mean / scale, divergence = level / arm.pulls;
    if (family == Family::poisson) return poisson_bound(mean, divergence);
    if (family == Family::exponential) return exponential_bound(mean, divergence);
    // A perfect record has the bound 1 for every n, and would take a whole batch. So its pending pulls may miss.
    const V missed = arm.pending / (arm.pulls * 2.0 * (arm.count + 1.0));
    return bernoulli_bound<V>(mean < 1.0 ? mean : 1.0 - missed, divergence);
  }

  // KL(p, q) is at most (q - p)^2 over twice the smaller of the two variances. The margin covers rounding.
  template <class V>
  OPTANT_INLINE bool beats(const Record<V>& arm, double level, const V& rival) const {
    const V most = simd::splat<V>(700.0), p = arm.mean / scale;
    V q = rival, variance = p;
    if (family == Family::bernoulli) {
      q = 1.0 / (1.0 + simd::exp<V>(simd::min<V>(simd::max<V>(-rival, -most), most)));
      variance = simd::min<V>(p * (1.0 - p), q * (1.0 - q));
    } else if (family == Family::exponential) {
      variance = p * p;
    }
    const V gap = simd::max<V>(q * (1 + 1e-9) - p, V{});
    return !simd::at_least<V>(gap * gap * arm.pulls, 1.999 * level * variance);
  }
};

// Garivier and Moulines (2011): mean + c sqrt(ln(all pulls) / n), over the pulls that are remembered.
struct ForgetfulUcb {
  static constexpr bool rises = false;

  double c;

  double level(const Clock& clock) const { return c * std::sqrt(simd::log(std::max(clock.pulls, 1.0))); }

  template <class V>
  OPTANT_INLINE V score(const Record<V>& arm, double level) const {
    return index_score(arm.mean, confidence_width(arm.pulls), level);
  }
};

struct DiscountedUcb : ForgetfulUcb {
  template <class V>
  using Memory = Fading<V>;

  double discount;
};

struct SlidingWindowUcb : ForgetfulUcb {
  template <class V>
  using Memory = Window<V>;

  std::uint64_t window;
};

}  // namespace optant::bandits
