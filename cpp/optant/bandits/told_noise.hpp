// Upper confidence bounds in MOLTE's forms, for replications that are each told the noise of their own arms.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "optant/bandits/strategy.hpp"

namespace optant::bandits {

// With t the step, n an arm's pulls, V its unbiased sample variance and N its noise variance, the bonus is:
enum class ToldBound {
  ucb,         // a sqrt(V ln t / n), with N for V until the arm has two rewards
  ucb_e,       // sqrt(a / n)
  ucb_v,       // 2 a sqrt(V ln t / n) + 3 a ln t / n
  kl_ucb,      // sqrt(2 N (ln t + a ln ln t) / n)
  ucb_normal,  // 4 sqrt(V ln(t - 1) / n), but the least pulled arm comes first while n < ceil(8 ln t)
};

// Variances (replications, arms), for the replications from `first` on.
struct ToldNoise {
  std::vector<double> variances;
  std::size_t arms;
  std::uint64_t first;
};

std::shared_ptr<Rule> told_bound(ToldBound bound, double parameter, ToldNoise noise);

}  // namespace optant::bandits
