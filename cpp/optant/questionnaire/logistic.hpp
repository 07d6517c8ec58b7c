// Probabilities of classes from the features that least squares chose.
#pragma once

#include "optant/questionnaire/gram.hpp"

namespace optant::questionnaire {

// The weights (features, classes) of a multinomial logistic regression with a unit ridge; the constant comes first.
// One more row, at the rows' mean, is shared among the classes as `prior` says, so that none has a probability of 0.
std::vector<double> fit_logistic(const Table& table, Rows rows, std::span<const int> features,
                                 std::span<const int> labels, std::span<const double> prior, Team& team);

}  // namespace optant::questionnaire
