#include "optant/dp/correction.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <vector>

namespace optant::dp {

Correction::Correction(const Model& model, bool can_end, Team& team)
    : can_end_(can_end), team_(team), chain_(model), change_(model.states()) {
  before_.fill(change_);
  after_.fill(change_);
}

std::span<const float> Correction::solve(std::span<const std::int32_t> choices, int sweeps, Finish finish) {
  chain_.follow(choices, team_);
  if (finish == Finish::averaged) return averaged(sweeps);
  if (finish == Finish::extrapolated) return extrapolated(choices, sweeps);
  return {sweep(change_.data(), 0, std::max(sweeps, 2)), change_.size()};
}

const float* Correction::sweep(const float* from, int leg, int sweeps) {
  for (int done = 0; done < sweeps; ++done) {
    before_[leg].swap(after_[leg]);
    chain_.step(change_.data(), from, after_[leg].data(), team_);
    from = after_[leg].data();
  }
  return from;
}

std::span<const float> Correction::averaged(int sweeps) {
  const int counted = std::max(sweeps / 2, 2);
  const float* latest = sweep(change_.data(), 0, sweeps - counted);
  float* mean = after_[1].data();
  for (int count = 1; count <= counted; ++count) {
    latest = sweep(latest, 0, 1);
    in_ranges(team_, change_.size(), 1, [=, share = 1.0f / count](std::size_t begin, std::size_t end, int) {
      for (std::size_t state = begin; state < end; ++state)
        mean[state] = (1 - share) * mean[state] + share * latest[state];
    });
  }
  return after_[1];
}

std::span<const float> Correction::extrapolated(std::span<const std::int32_t> choices, int sweeps) {
  const float* latest = change_.data();
  for (int leg = 0; leg < kept; ++leg) latest = sweep(latest, leg, std::max((sweeps + kept - 1 - leg) / kept, 2));
  const Mix mix = best_mix(choices);
  float* mixed = before_[0].data();
  in_ranges(team_, change_.size(), kept, [&](std::size_t begin, std::size_t end, int) {
    std::copy(latest + begin, latest + end, mixed + begin);
    for (int leg = 0; leg + 1 < kept; ++leg) {
      const auto weight = static_cast<float>(mix[leg]);
      const float* earlier = after_[leg].data();
      for (std::size_t state = begin; state < end; ++state) mixed[state] += weight * (earlier[state] - latest[state]);
    }
  });
  return before_[0];
}

// In four lanes at every SIMD level, for the same bits.
Correction::Products Correction::products(std::span<const std::int32_t> choices, std::size_t begin,
                                          std::size_t end) const {
  using V = simd::Doubles<4>;
  std::array<std::array<V, kept + 1>, kept + 1> sums{};
  simd::dispatch([&]<int>() OPTANT_KERNEL {
    auto local = sums;
    const auto add = [&](const std::array<V, kept + 1>& row) OPTANT_KERNEL {
      for (int i = 0; i <= kept; ++i) {
        for (int j = 0; j <= i; ++j) local[i][j] += row[i] * row[j];
      }
    };
    std::array<V, kept + 1> row;
    std::size_t at = begin;
    for (; at + 4 <= end; at += 4) {
      row[kept] = widened<4>(&choices[at]) >= 0 ? simd::splat<V>(1.0) : V{};
      for (int leg = 0; leg < kept; ++leg) row[leg] = widened<4>(&after_[leg][at]) - widened<4>(&before_[leg][at]);
      add(row);
    }
    for (; at < end; ++at) {
      row[kept] = V{choices[at] >= 0 ? 1.0 : 0.0};
      for (int leg = 0; leg < kept; ++leg) row[leg] = V{double{after_[leg][at]} - before_[leg][at]};
      add(row);
    }
    sums = local;
  });
  Products total;
  for (int i = 0; i <= kept; ++i) {
    for (int j = 0; j <= i; ++j) {
      total(i, j) = total(j, i) = (sums[i][j][0] + sums[i][j][1]) + (sums[i][j][2] + sums[i][j][3]);
    }
  }
  return total;
}

Correction::Mix Correction::best_mix(std::span<const std::int32_t> choices) {
  // Fixed blocks give the same bits on any threads.
  constexpr std::size_t block_size = 1 << 16;
  std::vector<Products> blocks((change_.size() + block_size - 1) / block_size);
  team_.for_each_by_share(blocks.size(), [&](std::size_t block, int) {
    blocks[block] = products(choices, block * block_size, std::min((block + 1) * block_size, change_.size()));
  });
  Products sums = Products::Zero();
  for (const auto& block : blocks) sums += block;

  Eigen::Matrix<double, kept, kept> gram = sums.topLeftCorner<kept, kept>();
  if (!can_end_) gram -= sums.col(kept).head<kept>() * sums.row(kept).head<kept>() / sums(kept, kept);
  // The ridge keeps the weights from magnifying single-precision noise.
  gram.diagonal().array() += 1e-10 * gram.trace();
  Mix mix = gram.ldlt().solve(Mix::Ones());
  mix /= mix.sum();
  return mix.allFinite() ? mix : Mix::Unit(kept - 1);
}

}  // namespace optant::dp
