// A conjugate belief for each arm, in each lane.
#pragma once

#include <cmath>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

#include "optant/bandits/archive.hpp"
#include "optant/bandits/by_arm.hpp"
#include "optant/beliefs/conjugate.hpp"

namespace optant::bandits {

// One prior for all arms, or one for each.
template <class One>
struct Priors {
  using Belief = One;

  std::vector<One> all;

  static Priors from_parts(std::span<const double> parts) {
    if (parts.empty() || parts.size() % Belief::size != 0) throw std::invalid_argument("a prior lacks some parts");
    Priors priors;
    priors.all.reserve(parts.size() / Belief::size);
    for (; !parts.empty(); parts = parts.subspan(Belief::size)) {
      priors.all.push_back(beliefs::from_parts<Belief>([&](std::size_t at) { return parts[at]; }));
      if (!priors.all.back().sound()) throw std::invalid_argument("a prior is out of range");
    }
    return priors;
  }

  void check(std::size_t arms) const {
    if (all.size() != 1 && all.size() != arms) throw std::invalid_argument("the priors do not match the arms");
  }

  const One& of(std::size_t arm) const { return all[all.size() == 1 ? 0 : arm]; }

  const One& of_new_arm() const {
    if (all.size() == 1) return all[0];
    throw std::invalid_argument(
        "the belief has a prior for each of the first arms, so it has none for a new arm. To add arms, give all one "
        "prior, and tell the agent what is known through observe.");
  }
};

template <class One, class V>
class BeliefTable {
 public:
  using Lanes = typename One::template In<V>;
  using U = simd::WordsLike<V>;

  explicit BeliefTable(std::size_t rows) : parts_(rows * size) {}

  std::size_t rows() const { return parts_.size() / size; }
  void resize(std::size_t rows) { parts_.resize(rows * size); }

  // In every lane.
  OPTANT_INLINE void set(std::size_t row, const One& belief) {
    for (std::size_t at = 0; at < size; ++at) parts_.set(row * size + at, simd::splat<V>(belief.parts()[at]));
  }

  OPTANT_INLINE Lanes get(std::size_t row) const {
    return beliefs::from_parts<Lanes>([&](std::size_t at) OPTANT_KERNEL { return parts_.get(row * size + at); });
  }

  OPTANT_INLINE One at(std::size_t row, int lane) {
    return beliefs::from_parts<One>([&](std::size_t at) OPTANT_KERNEL { return parts_.at(row * size + at, lane); });
  }

  // Each lane's own row.
  OPTANT_INLINE Lanes gather(const U& row) {
    return beliefs::from_parts<Lanes>([&](std::size_t at) OPTANT_KERNEL {
      return simd::from_lanes<V>([&](int lane)
                                     OPTANT_KERNEL { return parts_.at(simd::lane_of(row, lane) * size + at, lane); });
    });
  }

  OPTANT_INLINE Lanes learn(const U& row, const V& reward) {
    const Lanes belief = gather(row).after(reward);
    const auto parts = belief.parts();
#pragma GCC unroll 8
    for (int lane = 0; lane < simd::width_of<V>; ++lane) {
#pragma GCC unroll 4
      for (std::size_t at = 0; at < One::learned; ++at) {
        parts_.at(simd::lane_of(row, lane) * size + at, lane) = simd::lane_of(parts[at], lane);
      }
    }
    return belief;
  }

  void swap(std::size_t row, std::size_t other, int lane) {
    for (std::size_t at = 0; at < size; ++at) {
      std::swap(parts_.at(row * size + at, lane), parts_.at(other * size + at, lane));
    }
  }

  void keep(Archive& archive) {
    archive.keep("beliefs", parts_.numbers());
    if (!archive.reading) return;
    for (const double part : parts_.numbers()) Archive::require(std::isfinite(part), "beliefs");
    for (std::size_t row = 0; row < rows(); ++row) Archive::require(get(row).sound(), "beliefs");
  }

 private:
  static constexpr std::size_t size = One::size;

  ByArm<V> parts_;
};

}  // namespace optant::bandits
