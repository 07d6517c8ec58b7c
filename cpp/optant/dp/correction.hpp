// The step between two backups: roughly solving x = d + discount P x, in single precision.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "optant/dp/chain.hpp"
#include "optant/support/cache_aligned.hpp"

namespace optant::dp {

class Correction {
 public:
  // Unless episodes can end, a constant in the residual does no harm, and is ignored.
  Correction(const Model& model, bool can_end, Team& team);

  // Where the caller writes d, scaled to at most about 1.
  std::span<float> change() { return change_; }

  // x after at least `sweeps` sweeps under these choices. It lasts until the next call.
  // With `extrapolate`, x is the mix of three iterates that has the least residual (reduced rank extrapolation),
  // which cancels the chain's two slowest modes.
  std::span<const float> solve(std::span<const std::int32_t> choices, int sweeps, bool extrapolate);

 private:
  static constexpr int kept = 3;
  using Floats = CacheAligned<float>;

  std::array<double, kept> best_mix(std::span<const std::int32_t> choices);

  const bool can_end_;
  Team& team_;
  Chain<float> chain_;
  Floats change_;
  std::array<Floats, kept> before_;  // each kept iterate's predecessor
  std::array<Floats, kept> after_;
};

}  // namespace optant::dp
