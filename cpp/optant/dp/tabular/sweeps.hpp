// Partial evaluation of a policy: the series d + discount P d + (discount P)^2 d + ..., where d = Tv - v.
//
// It only proposes the next v, so it runs in single precision, on a compact copy of the chosen rows. Unless an episode
// can end, each term is centred: a constant in v changes no choice, and the final bound restores it.
#pragma once

#include "optant/dp/tabular/table.hpp"
#include "optant/support/cache_aligned.hpp"

namespace optant::dp::tabular {

struct Swept {
  int sweeps;
  double rate;  // by which the last few sweeps each shrank the terms
};

class Sweeps {
 public:
  Sweeps(const Process& process, Team& team);

  // Adds the series to `values`, until a term's radius is below `enough` or `most` sweeps are made.
  Swept correct(std::span<double> values, std::span<const double> next, std::span<const std::int32_t> choices,
                const Range& change, double enough, int most);

 private:
  void copy_rows(std::span<const std::int32_t> choices);
  Range sweep(std::span<const std::int32_t> choices, float centre);

  const Process& process_;
  Team& team_;
  const DenseRows* full_rows_;  // dense rows with few zeros are quicker to read where they lie
  CacheAligned<float> weights_;
  CacheAligned<std::int32_t> columns_;
  std::vector<std::int32_t> lengths_, copied_;
  std::vector<float> term_, next_term_, sum_;
};

}  // namespace optant::dp::tabular
