// The ridge model that an interview can still afford, from sums of products alone.
#pragma once

#include "optant/questionnaire/gram.hpp"

namespace optant::questionnaire {

struct Penalty {
  double column;  // added to the residual sum of squares for each feature
  double ridge;
};

struct Model {
  std::vector<int> questions;   // to be asked, the most useful first
  std::vector<int> features;    // the constant, at place 0, comes first
  std::vector<double> weights;  // (features, targets)
  double residual = 0;          // the sum of squares, with the ridge's share
  double value = 0;             // the same with the features' penalty: lower is better
};

// Forward selection. Features at hand are taken while they pay their penalty; then the best question is bought.
Model select_forward(const Table& table, Moments moments, const Interview& interview, Penalty penalty);

// The best of all sets of questions if they are few; otherwise forward selection, improved by exchanges.
Model select_best(const Table& table, Moments moments, const Interview& interview, Penalty penalty, Team& team);

}  // namespace optant::questionnaire
