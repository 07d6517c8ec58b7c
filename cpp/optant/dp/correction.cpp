#include "optant/dp/correction.hpp"

#include <Eigen/Cholesky>
#include <vector>

namespace optant::dp {

Correction::Correction(const Model& model, bool can_end, Team& team)
    : can_end_(can_end), team_(team), chain_(model), change_(model.states()) {
  before_.fill(change_);
  after_.fill(change_);
}

std::span<const float> Correction::solve(std::span<const std::int32_t> choices, int sweeps, bool extrapolate) {
  chain_.follow(choices, team_);
  const int legs = extrapolate ? kept : 1, leg_sweeps = std::max((sweeps + legs - 1) / legs, 2);
  const float* latest = change_.data();
  for (int leg = 0; leg < legs; ++leg) {
    for (int sweep = 0; sweep < leg_sweeps; ++sweep) {
      before_[leg].swap(after_[leg]);
      chain_.step(change_.data(), latest, after_[leg].data(), team_);
      latest = after_[leg].data();
    }
  }
  if (!extrapolate) return after_[0];

  const auto mix = best_mix(choices);
  in_ranges(team_, change_.size(), 4, [&](std::size_t begin, std::size_t end, int) {
    float* first = after_[0].data();
    const float *second = after_[1].data(), *third = after_[2].data();
    const auto to_first = static_cast<float>(mix[0]), to_second = static_cast<float>(mix[1]);
    for (std::size_t state = begin; state < end; ++state) {
      first[state] =
          third[state] + to_first * (first[state] - third[state]) + to_second * (second[state] - third[state]);
    }
  });
  return after_[0];
}

std::array<double, Correction::kept> Correction::best_mix(std::span<const std::int32_t> choices) {
  // Products of the three residuals and a constant 1, summed in fixed blocks for the same bits on any threads.
  constexpr std::size_t block_size = 1 << 16;
  std::vector<Eigen::Matrix4d> blocks((change_.size() + block_size - 1) / block_size);
  team_.for_each_by_share(blocks.size(), [&](std::size_t block, int) {
    Eigen::Matrix4d sums = Eigen::Matrix4d::Zero();
    for (std::size_t state = block * block_size; state < std::min((block + 1) * block_size, change_.size()); ++state) {
      if (choices[state] < 0) continue;
      const auto residual = [&](int leg) { return double{after_[leg][state] - before_[leg][state]}; };
      const Eigen::Vector4d row(residual(0), residual(1), residual(2), 1);
      sums.noalias() += row * row.transpose();
    }
    blocks[block] = sums;
  });
  Eigen::Matrix4d sums = Eigen::Matrix4d::Zero();
  for (const auto& block : blocks) sums += block;

  Eigen::Matrix3d gram = sums.topLeftCorner<kept, kept>();
  if (!can_end_) gram -= sums.col(kept).head<kept>() * sums.row(kept).head<kept>() / sums(kept, kept);
  // The ridge keeps the weights from magnifying single-precision noise.
  gram.diagonal().array() += 1e-10 * gram.trace();
  Eigen::Vector3d mix = gram.ldlt().solve(Eigen::Vector3d::Ones());
  mix /= mix.sum();
  if (!mix.allFinite()) return {0, 0, 1};
  return {mix[0], mix[1], mix[2]};
}

}  // namespace optant::dp
