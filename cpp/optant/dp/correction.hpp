// The step between two backups: roughly solving x = d + discount P x, in single precision.
#pragma once

#include <Eigen/Core>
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

  enum class Finish {
    last,
    // The mix of a few iterates that has the least residual (reduced rank extrapolation) cancels the slowest modes.
    extrapolated,
    // The mean of the later iterates settles even if the chain is periodic, as an aperiodicity transform would.
    averaged,
  };

  // x after about `sweeps` sweeps under these choices. It lasts until the next call.
  std::span<const float> solve(std::span<const std::int32_t> choices, int sweeps, Finish finish);

 private:
  static constexpr int kept = 4;
  using Floats = CacheAligned<float>;
  using Mix = Eigen::Matrix<double, kept, 1>;
  using Products = Eigen::Matrix<double, kept + 1, kept + 1>;  // of the kept residuals and a constant 1

  const float* sweep(const float* from, int leg, int sweeps);
  std::span<const float> averaged(int sweeps);
  std::span<const float> extrapolated(std::span<const std::int32_t> choices, int sweeps);
  Products products(std::span<const std::int32_t> choices, std::size_t begin, std::size_t end) const;
  Mix best_mix(std::span<const std::int32_t> choices);

  const bool can_end_;
  Team& team_;
  Chain<float> chain_;
  Floats change_;
  std::array<Floats, kept> before_;  // each kept iterate's predecessor
  std::array<Floats, kept> after_;
};

}  // namespace optant::dp
