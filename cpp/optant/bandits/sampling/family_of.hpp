// The `Family` of one conjugate belief.
#pragma once

#include <stdexcept>

#include "optant/bandits/sampling/family.hpp"
#include "optant/bandits/sampling/top_two.hpp"
#include "optant/bandits/thompson.hpp"

namespace optant::bandits {

template <class Belief>
class FamilyOf final : public Family {
 public:
  explicit FamilyOf(std::span<const double> parts) : priors_(Priors<Belief>::from_parts(parts)) {}

  std::shared_ptr<Rule> thompson() const override { return rule_of<ThompsonPolicy>(priors_); }

  std::shared_ptr<Rule> top_two(double leader_share) const override {
    return rule_of<TopTwoPolicy>(TopTwoSettings<Belief>{priors_, leader_share});
  }

  void chances(std::size_t arms, double* out) const override {
    const std::vector<typename Belief::Density> densities(priors_.all.begin(), priors_.all.end());
    beliefs::Highest<typename Belief::Density> highest;
    for (std::size_t first = 0; first < size(); first += arms) {
      highest.chances(std::span(densities).subspan(first, arms), out + first);
    }
  }

  void after(std::span<const std::uint64_t> positions, std::span<const double> rewards, double* out) const override {
    std::vector<Belief> all = priors_.all;
    for (std::size_t at = 0; at < positions.size(); ++at) all[positions[at]] = all[positions[at]].after(rewards[at]);
    for (const Belief& belief : all) out = std::ranges::copy(belief.parts(), out).out;
  }

  std::size_t size() const override { return priors_.all.size(); }
  std::size_t parts() const override { return Belief::size; }

  void draws(random::Key key, std::span<double> out) const override {
    const auto parts = priors_.of(0).parts();
    simd::dispatch([&]<int W>() OPTANT_KERNEL {
      using V = simd::Doubles<W>;
      using Lanes = typename Belief::template In<V>;
      const auto belief =
          beliefs::from_parts<Lanes>([&](std::size_t at) OPTANT_KERNEL { return simd::splat<V>(parts[at]); });
      for (std::size_t first = 0; first < out.size(); first += W) {
        auto generator = random::Generator<simd::Words<W>>::keyed(key, simd::lane_indices<W>() + first);
        const V drawn = belief.draw(Lanes::Luck::from(generator));
        for (std::size_t lane = 0; lane < W && first + lane < out.size(); ++lane) out[first + lane] = drawn[lane];
      }
    });
  }

  std::pair<double, double> tail(double bar) const override {
    const auto [log_height, rate] = priors_.of(0).tail(bar);
    return {log_height, rate};
  }

 private:
  Priors<Belief> priors_;
};

}  // namespace optant::bandits
