#include "optant/bandits/told_noise.hpp"

#include <stdexcept>

#include "optant/bandits/scored_policy.hpp"

namespace optant::bandits {
namespace {

// Above any mean and bonus, even when divided by a number of pulls.
constexpr double overdue_score = 1e300;

struct Settings {
  ToldBound bound;
  double parameter;
  std::shared_ptr<const ToldNoise> noise;
};

template <class V>
struct Bound {
  template <class Lanes>
  using Memory = Lifetime<Lanes>;
  // Arms with equal scores may differ in their noise, so none can stand for the others.
  static constexpr bool rises = false;

  ToldBound bound;
  double parameter;
  std::shared_ptr<ByArm<V>> noise;

  // The score is mean + sqrt((sampled V + known N + plain) / n) + linear / n.
  struct Level {
    double sampled = 0, known = 0, plain = 0, linear = 0, least_pulls = 0;
    bool operator==(const Level&) const = default;
  };

  Level level(const Clock& clock) const {
    const double log = simd::log(clock.step), a = parameter;
    if (bound == ToldBound::ucb) return {.sampled = a * a * log};
    if (bound == ToldBound::ucb_e) return {.plain = a};
    if (bound == ToldBound::ucb_v) return {.sampled = 4 * a * a * log, .linear = 3 * a * log};
    if (bound == ToldBound::kl_ucb) return {.known = 2 * (log + a * simd::log(std::max(log, 1.0)))};
    return {.sampled = 16 * simd::log(std::max(clock.step - 1, 1.0)), .least_pulls = std::ceil(8 * log)};
  }

  // A rule that does not rise scores the same arm in every lane.
  OPTANT_INLINE V score(const Record<V>& arm, const Level& level) const {
    const V known = noise->get(simd::lane_of(arm.arm, 0)), share = 1.0 / arm.pulls;
    const V early = bound == ToldBound::ucb ? known : V{};
    const V sampled = arm.count > 1.0 ? arm.spread / simd::max<V>(arm.count - 1.0, simd::splat<V>(1.0)) : early;
    const V width = simd::sqrt<V>((level.sampled * sampled + level.known * known + level.plain) * share);
    return arm.pulls < level.least_pulls ? overdue_score * share : arm.mean + width + level.linear * share;
  }
};

template <class, class V>
class ToldPolicy : public ScoredPolicy<Bound<V>, V> {
 public:
  ToldPolicy(const Settings& settings, const Shape& shape)
      : ToldPolicy(settings, shape, std::make_shared<ByArm<V>>(shape.arms)) {}

  OPTANT_INLINE void start(random::Key key, const simd::WordsLike<V>& replication) {
    const std::size_t arms = told_->arms, last = told_->variances.size() / arms - 1;
    for (int lane = 0; lane < simd::width_of<V>; ++lane) {
      // Lanes that only fill a bundle may lie past the last replication.
      const std::size_t row = std::min<std::uint64_t>(simd::lane_of(replication, lane) - told_->first, last);
      for (std::size_t arm = 0; arm < arms; ++arm) noise_->at(arm, lane) = told_->variances[row * arms + arm];
    }
    ScoredPolicy<Bound<V>, V>::start(key, replication);
  }

  void renew(std::size_t arm) {
    if (arm >= told_->arms) throw std::invalid_argument("the noise of a new arm is not known");
    ScoredPolicy<Bound<V>, V>::renew(arm);
  }

 private:
  ToldPolicy(const Settings& settings, const Shape& shape, std::shared_ptr<ByArm<V>> noise)
      : ScoredPolicy<Bound<V>, V>({settings.bound, settings.parameter, noise}, shape),
        told_(settings.noise),
        noise_(std::move(noise)) {
    if (shape.arms != told_->arms) throw std::invalid_argument("each arm needs a noise variance");
  }

  std::shared_ptr<const ToldNoise> told_;
  std::shared_ptr<ByArm<V>> noise_;
};

}  // namespace

std::shared_ptr<Rule> told_bound(ToldBound bound, double parameter, ToldNoise noise) {
  return rule_of<ToldPolicy>(Settings{bound, parameter, std::make_shared<const ToldNoise>(std::move(noise))});
}

}  // namespace optant::bandits
