// Every knowledge gradient of one large belief, on threads.
#pragma once

#include "optant/beliefs/correlated.hpp"
#include "optant/support/team.hpp"

namespace optant::beliefs {

// A belief whose covariance is root' root, for a root of rank x size. Its rows are made one at a time.
struct Factored {
  std::size_t size, rank;
  const double* mean;
  const double* root;
  const double* noise;
};

void all_gradients(const Correlated& belief, bool log, double* out, Team& team);
void all_gradients(const Factored& belief, bool log, double* out, Team& team);

}  // namespace optant::beliefs
