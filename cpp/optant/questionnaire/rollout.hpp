// The rollout tree: a node is worth the linear model that its budget still allows, and splits where that pays.
#pragma once

#include <memory>

#include "optant/questionnaire/table.hpp"
#include "optant/support/team.hpp"

namespace optant::questionnaire {

struct Spread {
  double mean, variance, low, high;
};

// The rows that reach a node, and each feature's spread among them.
struct Region {
  std::vector<int> rows;
  std::vector<Spread> spreads;
};

struct Node {
  int question = -1;  // asked here, after the prediction
  int feature = -1;   // split here
  double threshold = 0;
  int low = -1, high = -1, skipped = -1;
  std::vector<int> features;    // of the prediction; the constant comes first
  std::vector<double> weights;  // (features, targets or classes)
  double error = 0;
  std::shared_ptr<const Region> region;
};

// Parents come before their children. Unless `adaptive`, one set of questions is asked before any split.
// For `edges`, see Codes. With `labels`, each below `classes`, the weights give logits.
std::vector<Node> grow(const Table& table, double budget, bool adaptive, std::span<const double> edges,
                       std::span<const int> labels, int classes, Team& team);

}  // namespace optant::questionnaire
