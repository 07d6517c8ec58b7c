// The `Family` of one conjugate belief.
#pragma once

#include <stdexcept>

#include "optant/bandits/sampling/family.hpp"
#include "optant/bandits/thompson.hpp"

namespace optant::bandits {

template <class Belief>
class FamilyOf final : public Family {
 public:
  explicit FamilyOf(std::span<const double> parts) {
    if (parts.empty() || parts.size() % Belief::size != 0) throw std::invalid_argument("a prior lacks some parts");
    for (; !parts.empty(); parts = parts.subspan(Belief::size)) {
      priors_.all.push_back(beliefs::from_parts<Belief>([&](std::size_t at) { return parts[at]; }));
      if (!priors_.all.back().sound()) throw std::invalid_argument("a prior is out of range");
    }
  }

  std::shared_ptr<Rule> thompson() const override { return rule_of<ThompsonPolicy>(priors_); }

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
