// The search for the answer on which a node should branch.
#pragma once

#include <optional>

#include "optant/questionnaire/bins.hpp"
#include "optant/questionnaire/selection.hpp"

namespace optant::questionnaire {

// Some rows, and the model that they get if they are not split.
struct Sample {
  std::vector<int> rows;
  Gram gram;
  double noise;  // the residual variance, summed over the targets
  Penalty penalty;
  Model model;
};

struct Split {
  int feature;
  std::vector<int> low, high;
  double chance;  // the gain that the search might find in noise, in units of its variance
};

// The split whose children's affordable models gain most, if that is more than chance would give.
std::optional<Split> find_split(const Table& table, const Codes& codes, const Sample& sample,
                                const Interview& interview, Team& team);

// A cheap sign of each candidate's promise: how far the residuals' mean and slopes differ across its best cut.
std::vector<double> screen(const Table& table, const Codes& codes, const Sample& sample, const Interview& interview,
                           std::span<const int> candidates, Team& team);

}  // namespace optant::questionnaire
