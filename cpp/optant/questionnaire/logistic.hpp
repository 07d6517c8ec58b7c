// Probabilities of classes from the features that least squares chose.
#pragma once

#include "optant/questionnaire/gram.hpp"

namespace optant::questionnaire {

struct LogisticFit {
  std::vector<double> weights;  // (features, classes); the constant comes first
  double deviance;              // twice the negative log-likelihood, with the ridge's share
};

// A multinomial logistic regression with a unit ridge.
// One more row, at the rows' mean, is shared among the classes as `prior` says, so that none has a probability of 0.
LogisticFit fit_logistic(const Table& table, Rows rows, std::span<const int> features, std::span<const int> labels,
                         std::span<const double> prior, Team& team);

}  // namespace optant::questionnaire
