#include "optant/questionnaire/rollout.hpp"

#include <limits>
#include <numeric>

#include "optant/questionnaire/logistic.hpp"
#include "optant/questionnaire/split.hpp"

namespace optant::questionnaire {
namespace {

constexpr int max_depth = 40;
constexpr double infinity = std::numeric_limits<double>::infinity();

double freedom(const Sample& sample, const Model& model) {
  return std::max(double(sample.rows.size()) - model.features.size(), 1.0);
}

class Grower {
 public:
  Grower(const Table& table, const Codes& codes, std::span<const int> labels, std::span<const double> prior, Team& team)
      : table_(table),
        codes_(codes),
        labels_(labels),
        prior_(prior),
        classes_(prior.size()),
        team_(team),
        demand_(table.questions()) {}

  int grow(std::vector<int> rows, const Interview& interview, int depth) {
    std::optional<Split> split;
    Interview next = interview;
    int index;
    {  // The Gram matrix is freed before the children make theirs.
      const Sample sample = sample_of(std::move(rows), interview);
      region_ = region_of(sample);
      if (depth < max_depth) split = find_split(table_, codes_, sample, interview, team_);
      if (split && classes_ > 0 && !raises_likelihood(sample, interview, *split)) split.reset();
      if (!split) {
        const auto questions = depth > 0
                                   ? sample.model.questions
                                   : select_best(table_, {sample.gram}, interview, sample.penalty, team_).questions;
        // A chain's later questions matter less, and its last are often noise.
        for (std::size_t at = 0; at < questions.size(); ++at) demand_[questions[at]] += sample.rows.size() / (at + 1.0);
        score += sample.model.value + sample.penalty.column;
        return ask(sample, interview, questions, skips_for(questions.size()));
      }
      score += split->chance * sample.noise;
      index = add_node(sample, interview);
      if (const int question = table_.question_of[split->feature]; !interview.has(question)) {
        nodes[index].question = question;
        demand_[question] += sample.rows.size();
        next = interview.after(table_, question);
        plan_for_skip(index, sample, interview, std::max(skips_for(sample.model.questions.size()), 1));
      }
    }
    double below = -infinity, above = infinity;
    for (const int row : split->low) below = std::max(below, table_.row(row)[split->feature]);
    for (const int row : split->high) above = std::min(above, table_.row(row)[split->feature]);
    const int low = grow(std::move(split->low), next, depth + 1), high = grow(std::move(split->high), next, depth + 1);
    Node& node = nodes[index];
    node.feature = split->feature, node.threshold = (below + above) / 2, node.low = low, node.high = high;
    return index;
  }

  // Asks these questions, or else the best for a linear model, and only then splits.
  void grow_fixed(const std::vector<int>& rows, Interview interview, std::optional<std::vector<int>> questions) {
    const Sample sample = sample_of(rows, interview);
    region_ = region_of(sample);
    if (!questions) questions = select_best(table_, {sample.gram}, interview, sample.penalty, team_).questions;
    ask(sample, interview, *questions, skips_for(questions->size()));
    for (const int question : *questions) interview = interview.after(table_, question);
    nodes.pop_back();  // the subtree takes the place of the chain's end
    grow(rows, interview.ended(), 1);
  }

  std::vector<int> most_asked(Interview interview) const {
    std::vector<int> ranked(table_.questions()), questions;
    std::iota(ranked.begin(), ranked.end(), 0);
    std::stable_sort(ranked.begin(), ranked.end(), [&](int a, int b) { return demand_[a] > demand_[b]; });
    for (const int question : ranked) {
      if (demand_[question] == 0 || !interview.can_ask(table_, question)) continue;
      questions.push_back(question);
      interview = interview.after(table_, question);
    }
    return questions;
  }

  std::vector<Node> nodes;
  double score = 0;  // the leaves' values and the splits' penalties

 private:
  // Least squares sees gains in classes where only the noise differs, or where a logistic curve bends anyway.
  bool raises_likelihood(const Sample& sample, const Interview& interview, const Split& split) {
    const auto criterion = [&](const Sample& part) {
      const auto& features = part.model.features;
      return fit_logistic(table_, part.rows, features, labels_, prior_, team_).deviance +
             2.0 * (classes_ - 1) * (features.size() - 1);
    };
    const int question = table_.question_of[split.feature];
    const Interview next = interview.has(question) ? interview : interview.after(table_, question);
    return criterion(sample) - criterion(sample_of(split.low, next)) - criterion(sample_of(split.high, next)) >
           split.chance;
  }

  // The penalties need the noise, and the noise needs a model: a few rounds settle both. The targets have variance 1.
  Sample sample_of(std::vector<int> rows, const Interview& interview) {
    Sample sample{std::move(rows), Gram(table_.padded_width()), 0, {infinity, 1}, {}};
    sample.gram.add(table_.cells, table_.stride, sample.rows, team_);
    sample.model = select_forward(table_, {sample.gram}, interview, sample.penalty);
    for (int round = 0; round < 3; ++round) {
      sample.noise = std::max(sample.model.residual / freedom(sample, sample.model), 1e-10);
      sample.penalty = {2 * sample.noise, sample.noise};
      sample.model = select_forward(table_, {sample.gram}, interview, sample.penalty);
    }
    return sample;
  }

  std::shared_ptr<const Region> region_of(const Sample& sample) const {
    std::vector<double> low(table_.width, infinity), high(table_.width, -infinity);
    for (const int row : sample.rows) {
      const double* cells = table_.row(row);
      for (int j = 0; j < table_.width; ++j) low[j] = std::min(low[j], cells[j]), high[j] = std::max(high[j], cells[j]);
    }
    Region region{classes_ > 0 ? sample.rows : std::vector<int>(), {}};
    for (int j = 0; j < table_.width; ++j) {
      const double mean = sample.gram(0, j) / sample.rows.size(), square = sample.gram(j, j) / sample.rows.size();
      region.spreads.push_back({mean, std::max(square - mean * mean, 0.0), low[j], high[j]});
    }
    return std::make_shared<const Region>(std::move(region));
  }

  // How many skips in one interview get a new plan. Each multiplies the nodes by about the number of questions.
  int skips_for(std::size_t questions) const {
    if (questions <= 4) return 4;
    return questions * std::max(classes_, 2) <= 40 ? 1 : 0;
  }

  int add_node(const Sample& sample, const Interview& interview) {
    team_.checkpoint();
    const Model model = select_forward(table_, {sample.gram}, interview.ended(), sample.penalty);
    Node& node = nodes.emplace_back();
    node.features = model.features, node.weights = model.weights, node.region = region_;
    // Akaike's final prediction error: the noise, and the variance of the fitted weights.
    node.error = model.residual / freedom(sample, model) * (1 + double(model.features.size()) / sample.rows.size());
    return nodes.size() - 1;
  }

  // A chain of nodes that asks these questions in turn.
  int ask(const Sample& sample, Interview interview, std::span<const int> questions, int skips) {
    const int first = add_node(sample, interview);
    int index = first;
    for (const int question : questions) {
      nodes[index].question = question;
      plan_for_skip(index, sample, interview, skips);
      interview = interview.after(table_, question);
      const int next = add_node(sample, interview);
      nodes[index].low = nodes[index].high = next;
      index = next;
    }
    return first;
  }

  void plan_for_skip(int index, const Sample& sample, const Interview& interview, int skips) {
    if (skips == 0 || !table_.skippable[nodes[index].question]) return;
    const Interview rest = interview.after(table_, nodes[index].question, Status::skipped);
    const Model model = select_forward(table_, {sample.gram}, rest, sample.penalty);
    const int chain = ask(sample, rest, model.questions, std::min(skips - 1, skips_for(model.questions.size())));
    nodes[index].skipped = chain;
  }

  const Table& table_;
  const Codes& codes_;
  const std::span<const int> labels_;
  const std::span<const double> prior_;
  const int classes_;
  Team& team_;
  std::vector<double> demand_;            // for each question, the rows that are asked it, weighted
  std::shared_ptr<const Region> region_;  // of the sample in hand
};

}  // namespace

std::vector<Node> grow(const Table& table, double budget, bool adaptive, std::span<const double> edges,
                       std::span<const int> labels, int classes, Team& team) {
  std::vector<int> rows(table.rows);
  std::iota(rows.begin(), rows.end(), 0);
  Interview start{std::vector(table.questions(), Status::open), budget};
  start.status.back() = Status::answered;
  std::vector<double> prior(classes, 1.0 / std::max(classes, 1) / (table.rows + 1));
  for (const int label : labels) prior[label] += 1.0 / (table.rows + 1);
  const Codes codes(table, edges, team);

  Grower tree(table, codes, labels, prior, team);
  tree.grow(rows, start, 0);
  std::vector<Node> nodes = std::move(tree.nodes);
  // A tree that never splits already asks the best set for a linear model.
  if (!adaptive && std::ranges::any_of(nodes, [](const Node& node) { return node.feature >= 0; })) {
    Grower linear(table, codes, labels, prior, team), popular = linear;
    linear.grow_fixed(rows, start, {});
    popular.grow_fixed(rows, start, tree.most_asked(start));
    nodes = std::move(popular.score < linear.score ? popular.nodes : linear.nodes);
  }
  if (classes == 0) return nodes;
  team.for_each(nodes.size(), [&](std::size_t index, int) {
    Node& node = nodes[index];
    node.weights = fit_logistic(table, node.region->rows, node.features, labels, prior, team).weights;
  });
  return nodes;
}

}  // namespace optant::questionnaire
