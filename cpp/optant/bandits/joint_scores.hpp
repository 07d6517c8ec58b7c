// The arms that tie for the highest score under a joint normal belief. Only arms on offer count as rivals.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "optant/bandits/joint.hpp"
#include "optant/beliefs/correlated.hpp"

namespace optant::bandits {

// One replication at one step. The arrays are padded.
struct JointView {
  const double* mean;
  const beliefs::Posterior& expected;  // with the pending choices measured; its means are not read
  const double* noise;
  const double* noise_sd;
  const double* pulls;    // pending ones too
  const double* novelty;  // 1 / sqrt(pulls + 1)
  const double* barred;   // 0 for an arm on offer, and otherwise -infinity
  bool limited;           // whether any arm is barred
  double step;            // from 1, and counting outcomes that the policy did not choose
  double left;            // choices, with this one; 0 without a horizon or beyond it
};

// Holds only settings and scratch space. A result is never empty, and is valid until the next call.
class JointScores {
 public:
  using Arms = std::span<const std::uint32_t>;

  JointScores(const JointScore& score, std::size_t arms);

  // By any score but Thompson's.
  Arms best(const JointView& view);
  Arms highest(const double* values, const double* barred);

 private:
  template <class Score>
  Arms best_by(const double* barred, Score score);
  Arms by_interval(const JointView& view, double z);
  Arms by_quantile(const JointView& view);
  Arms by_bonus(const JointView& view);
  Arms by_improvement(const JointView& view, double bar);
  Arms by_gradient(const JointView& view);
  template <bool Online, bool Repeated>
  Arms by_independent_gradient(const JointView& view);
  Arms by_correlated_gradient(const JointView& view);
  Arms by_correlated_rate(const beliefs::Correlated& belief, double left);
  beliefs::Correlated on_offer(const JointView& view);

  JointScore score_;
  std::size_t arms_;
  CacheAligned<double> scores_;
  std::vector<std::uint32_t> ties_, offered_;
  std::vector<double> offered_means_, offered_matrix_, offered_noises_;
  beliefs::CorrelatedWorkspace workspace_;
  beliefs::Envelope envelope_;
  double quantile_step_ = 0, quantile_ = 0;
};

}  // namespace optant::bandits
