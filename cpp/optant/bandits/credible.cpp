#include "optant/bandits/credible.hpp"

#include <stdexcept>

#include "optant/bandits/belief_table.hpp"
#include "optant/bandits/scored_rules.hpp"
#include "optant/beliefs/upper_ends.hpp"

namespace optant::bandits {
namespace {

using beliefs::Rarity;

// Quantiles are found a lane at a time, so the families can share one compiled policy.
class Posteriors {
 public:
  virtual ~Posteriors() = default;

  virtual double estimate(const Record<double>& arm) const = 0;
  virtual double score(const Record<double>& arm, Rarity rarity, bool by_quantile) const = 0;
  virtual void check_arms(std::size_t arms) const = 0;
  virtual void check_new_arm() const = 0;
};

template <class Belief>
class PosteriorsOf final : public Posteriors {
 public:
  explicit PosteriorsOf(std::span<const double> parts) : priors_(Priors<Belief>::from_parts(parts)) {}

  double estimate(const Record<double>& arm) const override { return posterior(arm).estimate(); }

  double score(const Record<double>& arm, Rarity rarity, bool by_quantile) const override {
    Belief belief = posterior(arm);
    if (arm.pending > 0) belief = beliefs::after(belief, beliefs::expected_sample(belief, arm.pending));
    if (by_quantile) return beliefs::quantile(belief, rarity);
    const auto [mean, sd] = beliefs::spread(belief);
    return mean + rarity.z * sd;
  }

  void check_arms(std::size_t arms) const override { priors_.check(arms); }
  void check_new_arm() const override { priors_.of_new_arm(); }

 private:
  Belief posterior(const Record<double>& arm) const { return beliefs::after(priors_.of(arm.arm), arm); }

  Priors<Belief> priors_;
};

struct CredibleBound : RisingRule {
  std::shared_ptr<const Posteriors> posteriors;
  std::optional<double> z;

  Rarity level(const Clock& clock) const { return z ? Rarity{0, *z} : Rarity::of(1 / std::max(clock.step, 2.0)); }

  template <class V>
  OPTANT_INLINE V score(const Record<V>& arm, Rarity rarity) const {
    return by_lane(arm, [&](const Record<double>& one) { return posteriors->score(one, rarity, !z); });
  }

  template <class V>
  OPTANT_INLINE V estimate(const Record<V>& arm) const {
    return by_lane(arm, [&](const Record<double>& one) { return std::max(unknown_mean, posteriors->estimate(one)); });
  }

  void check_arms(std::size_t arms) const { posteriors->check_arms(arms); }
  void check_new_arm() const { posteriors->check_new_arm(); }

 private:
  template <class V, class Compute>
  OPTANT_INLINE static V by_lane(const Record<V>& arm, Compute compute) {
    double results[simd::width_of<V>];
    for (int lane = 0; lane < simd::width_of<V>; ++lane) {
      const auto of = [&](const auto& lanes) OPTANT_KERNEL { return simd::lane_of(lanes, lane); };
      results[lane] =
          compute({{of(arm.count), of(arm.mean), of(arm.spread)}, of(arm.pending), of(arm.pulls), of(arm.arm)});
    }
    return simd::load<V>(results);
  }
};

std::shared_ptr<const Posteriors> posteriors_of(std::string_view family, std::span<const double> parts) {
  using namespace beliefs;
  if (family == "beta") return std::make_shared<PosteriorsOf<Beta<double>>>(parts);
  if (family == "poisson") return std::make_shared<PosteriorsOf<GammaCounts<double>>>(parts);
  if (family == "exponential") return std::make_shared<PosteriorsOf<GammaWaits<double>>>(parts);
  if (family == "normal") return std::make_shared<PosteriorsOf<NormalMean<double>>>(parts);
  if (family == "normalgamma") return std::make_shared<PosteriorsOf<NormalGamma<double>>>(parts);
  throw std::invalid_argument("there is no such family of beliefs");
}

}  // namespace

std::shared_ptr<Rule> credible_bound(std::string_view family, std::span<const double> parts, std::optional<double> z) {
  return rule_of<ScoredPolicy>(CredibleBound{{}, posteriors_of(family, parts), z});
}

}  // namespace optant::bandits
