#include "optant/beliefs/correlated.hpp"

#include <algorithm>
#include <limits>

#include "optant/support/simd.hpp"

namespace optant::beliefs {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

// An alternative that keeps less than this share of its variance, given another, is a multiple of it but for rounding.
constexpr double rounding = 16 * std::numeric_limits<double>::epsilon();

void subtract_square(std::size_t size, double* matrix, const double* column) {
  simd::dispatch([&]<int W>() OPTANT_KERNEL {
    using V = simd::Doubles<W>;
    for (std::size_t i = 0; i < size; ++i) {
      double* row = matrix + i * size;
      const double factor = column[i];
      if (factor == 0) continue;
      std::size_t j = 0;
      for (; j + W <= size; j += W) simd::store(row + j, simd::load<V>(row + j) - factor * simd::load<V>(column + j));
      for (; j < size; ++j) row[j] -= factor * column[j];
    }
  });
}

}  // namespace

void CorrelatedWorkspace::update(std::size_t size, double* mean, double* covariance, std::size_t arm, double reward,
                                 double noise) {
  const double* row = covariance + arm * size;
  const double variance = row[arm];
  if (!(variance > 0)) return;
  const double total = variance + noise, per_spread = 1 / std::sqrt(total), kept = noise / total;
  const double surprise = (reward - mean[arm]) * per_spread;
  column_.resize(2 * size);
  double *shifts = column_.data(), *shared = shifts + size;
  arms_.clear();
  for (std::size_t i = 0; i < size; ++i) {
    shared[i] = row[i];
    const double most = std::max(covariance[i * size + i], 0.0) * variance;
    if (shared[i] != 0 && shared[i] * shared[i] >= most * (1 - rounding)) {
      // Rounding may have left a correlation above 1, which each update would magnify.
      if (shared[i] * shared[i] > most * (1 + rounding)) shared[i] = std::copysign(std::sqrt(most), shared[i]);
      arms_.push_back(static_cast<std::uint32_t>(i));
    }
    shifts[i] = shared[i] * per_spread;
  }
  for (std::size_t i = 0; i < size; ++i) mean[i] += shifts[i] * surprise;
  if (noise == 0) mean[arm] = reward;
  subtract_square(size, covariance, shifts);

  // For the arm and its multiples the difference cancels, but it is also a product.
  for (const std::size_t i : arms_) {
    const double factor = shared[i] / variance * kept;
    for (std::size_t j = 0; j < size; ++j) covariance[i * size + j] = covariance[j * size + i] = factor * shared[j];
  }
}

void CorrelatedWorkspace::gradients(const Correlated& belief, bool log, double* out) {
  envelope_.set_means({belief.mean, belief.size});
  for (std::size_t arm = 0; arm < belief.size; ++arm) {
    const double variance = belief.outcome_variance(arm);
    out[arm] = log ? envelope_.log_gain(belief.row(arm), variance) : envelope_.gain(belief.row(arm), variance);
  }
}

// Leaves the arms of the highest score in `arms_`, and returns that score. It scores no arm whose bound is lower.
template <class Bound, class Score>
double CorrelatedWorkspace::search(std::size_t size, const std::uint8_t* available, Bound bound, Score score) {
  hopes_.clear();
  arms_.clear();
  for (std::uint32_t arm = 0; arm < size; ++arm)
    if (!available || available[arm]) hopes_.emplace_back(bound(arm), arm);
  if (hopes_.empty()) return infinity;

  std::iter_swap(std::max_element(hopes_.begin(), hopes_.end()), hopes_.end() - 1);
  arms_.push_back(hopes_.back().second);
  hopes_.pop_back();
  double highest = score(arms_[0]);
  std::erase_if(hopes_, [&](const auto& hope) { return hope.first < highest; });
  std::sort(hopes_.begin(), hopes_.end(), std::greater{});
  for (const auto& [hope, arm] : hopes_) {
    if (hope < highest) break;
    const double value = score(arm);
    if (value > highest) arms_.clear();
    if (value >= highest) arms_.push_back(arm);
    highest = std::max(highest, value);
  }
  std::sort(arms_.begin(), arms_.end());
  return highest;
}

std::span<const std::uint32_t> CorrelatedWorkspace::best(const Correlated& belief, const std::uint8_t* available) {
  envelope_.set_means({belief.mean, belief.size});
  const double highest = search(
      belief.size, available,
      [&](std::size_t arm) { return envelope_.bound(belief.row(arm), belief.outcome_variance(arm)); },
      [&](std::size_t arm) { return envelope_.gain(belief.row(arm), belief.outcome_variance(arm)); });
  if (highest < Envelope::smallest_gain)
    search(
        belief.size, available, [](std::size_t) { return infinity; },
        [&](std::size_t arm) { return envelope_.log_gain(belief.row(arm), belief.outcome_variance(arm)); });
  return arms_;
}

std::span<const std::uint32_t> CorrelatedWorkspace::best_online(const Correlated& belief, double weight,
                                                                const std::uint8_t* available) {
  double leading = -infinity, widest = 0;
  for (std::size_t arm = 0; arm < belief.size; ++arm) {
    if (!available || available[arm]) leading = std::max(leading, belief.mean[arm]);
    widest = std::max(widest, belief.row(arm)[arm]);
  }
  if (weight > 0) envelope_.set_means({belief.mean, belief.size});
  // Measured from the leading mean, so that a small gain still parts equal means.
  const auto lead = [&](std::size_t arm) { return belief.mean[arm] - leading; };
  const auto bound = [&](std::size_t arm) {
    const double variance = belief.outcome_variance(arm);
    if (!(weight > 0 && variance > 0)) return lead(arm);
    // No gain exceeds phi(0) times the range of the slopes, which is known without reading the row.
    const double rough = lead(arm) + weight * 0.8 * std::sqrt(widest * (belief.row(arm)[arm] / variance));
    return rough < 0 ? rough : lead(arm) + weight * envelope_.bound(belief.row(arm), variance);
  };
  search(belief.size, available, bound, [&](std::size_t arm) {
    return lead(arm) + (weight > 0 ? weight * envelope_.gain(belief.row(arm), belief.outcome_variance(arm)) : 0);
  });
  return arms_;
}

}  // namespace optant::beliefs
