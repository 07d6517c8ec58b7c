#include "optant/questionnaire/selection.hpp"

#include <cmath>
#include <functional>

namespace optant::questionnaire {
namespace {

// A feature with less than this left of its sum of squares, per row, is constant or repeats others.
constexpr double negligible = 1e-11;

// A Cholesky factor that grows by a feature at a time, with what is left of every other feature.
class Selection {
 public:
  Selection(const Table& table, Moments moments, Interview interview, Penalty penalty)
      : table_(table),
        moments_(moments),
        interview_(std::move(interview)),
        penalty_(penalty),
        width_(table.width),
        rows_(moments(0, 0)),
        squares_(width_),
        cross_(table.targets * width_),
        gains_(width_) {
    for (int j = 0; j < table.width; ++j) squares_[j] = moments(j, j);
    for (int t = 0; t < table.targets; ++t)
      for (int j = 0; j < table.width; ++j) cross_[t * width_ + j] = moments(1 + t, j);
    for (int start = table.first(), end; start < table.width; start = end) {
      const int question = table.question_of[start];
      for (end = start + 1; end < table.width && table.question_of[end] == question;) ++end;
      if (end - start == 1 || !interview_.can_ask(table, question)) continue;
      groups_.push_back({start, end - start, blocks_.size()});
      for (int i = start; i < end; ++i)
        for (int j = start; j < end; ++j) blocks_.push_back(moments(i, j));
    }
    take(0, 0);
  }

  Model run(bool per_cost) {
    // Two rows for each weight keep a small node from fitting its noise exactly.
    while (2.0 * model_.features.size() < rows_) {
      double best_free = 0, best_paid = 0;
      int feature = -1, question = -1;
      const auto offer = [&](int of, double gain) {
        if (per_cost) gain /= table_.costs[of];
        if (gain > best_paid) best_paid = gain, question = of;
      };
      for (int j = table_.first(); j < table_.width; ++j) {
        const double gain = gains_[j] - penalty_.column;
        if (gain <= 0 || squares_[j] <= negligible * rows_) continue;
        const int of = table_.question_of[j];
        if (interview_.can_ask(table_, of)) offer(of, gain);
        if (interview_.has(of) && gain > best_free) best_free = gain, feature = j;
      }
      if (feature >= 0) {
        take(feature, penalty_.ridge);
        continue;
      }
      for (const Group& group : groups_)
        if (const int of = table_.question_of[group.start]; interview_.can_ask(table_, of)) offer(of, gain_of(group));
      if (question < 0) break;
      interview_ = interview_.after(table_, question);
      model_.questions.push_back(question);
    }
    return finish();
  }

 private:
  // The features of one question, and where the products of what is left of them lie in `blocks_`.
  struct Group {
    int start, size;
    std::size_t block;
  };

  void take(int feature, double ridge) {
    const std::size_t rank = model_.features.size();
    factor_.resize((rank + 1) * width_);
    double* line = &factor_[rank * width_];
    for (int j = 0; j < table_.width; ++j) line[j] = moments_(feature, j);
    for (std::size_t r = 0; r < rank; ++r) {
      const double *earlier = &factor_[r * width_], share = earlier[feature];
      for (std::size_t j = 0; j < width_; ++j) line[j] -= share * earlier[j];
    }
    const double root = std::sqrt(squares_[feature] + ridge), inverse = 1 / root;
    for (std::size_t j = 0; j < width_; ++j) line[j] *= inverse, squares_[j] -= line[j] * line[j], gains_[j] = 0;
    for (int t = 0; t < table_.targets; ++t) {
      double *cross = &cross_[t * width_], share = line[1 + t];
      for (std::size_t j = 0; j < width_; ++j) cross[j] -= share * line[j], gains_[j] += cross[j] * cross[j];
    }
    for (std::size_t j = 0; j < width_; ++j) gains_[j] /= squares_[j] + penalty_.ridge;
    for (const auto& [start, size, block] : groups_)
      for (int i = 0; i < size; ++i)
        for (int j = 0; j <= i; ++j) blocks_[block + i * size + j] -= line[start + i] * line[start + j];
    line[feature] = root;
    squares_[feature] = 0;
    model_.features.push_back(feature);
  }

  // What all the group's features gain together, less their penalties.
  double gain_of(const Group& group) {
    const int size = group.size, lines = size + table_.targets;
    scratch_.assign(&blocks_[group.block], &blocks_[group.block] + size * size);
    for (int t = 0; t < table_.targets; ++t) {
      const double* cross = &cross_[t * width_ + group.start];
      scratch_.insert(scratch_.end(), cross, cross + size);
    }
    double gain = 0;
    for (int j = 0; j < size; ++j) {
      const double* pivot = &scratch_[j * size];
      double left = pivot[j];
      for (int r = 0; r < j; ++r) left -= pivot[r] * pivot[r];
      // The last level of a category is left with the ridge's share alone, and is not charged for.
      const bool useful = left > negligible * rows_ + 2 * penalty_.ridge;
      const double inverse = useful ? 1 / std::sqrt(left + penalty_.ridge) : 0;
      for (int i = j + 1; i < lines; ++i) {
        double* line = &scratch_[i * size];
        for (int r = 0; r < j; ++r) line[j] -= line[r] * pivot[r];
        line[j] *= inverse;
        if (i >= size) gain += line[j] * line[j];
      }
      if (useful) gain -= penalty_.column;
    }
    return gain;
  }

  Model finish() {
    const std::size_t rank = model_.features.size(), targets = table_.targets;
    model_.weights.resize(rank * targets);
    for (std::size_t t = 0; t < targets; ++t) {
      model_.residual += std::max(squares_[1 + t], 0.0);
      for (std::size_t r = rank; r-- > 0;) {
        const double* line = &factor_[r * width_];
        double sum = line[1 + t];
        for (std::size_t s = r + 1; s < rank; ++s) sum -= line[model_.features[s]] * model_.weights[s * targets + t];
        model_.weights[r * targets + t] = sum / line[model_.features[r]];
      }
    }
    model_.value = model_.residual + (rank > 1 ? penalty_.column * (rank - 1) : 0);
    return std::move(model_);
  }

  const Table& table_;
  const Moments moments_;
  Interview interview_;
  const Penalty penalty_;
  const std::size_t width_;
  const double rows_;
  std::vector<double> squares_, cross_, gains_, factor_, blocks_, scratch_;
  std::vector<Group> groups_;
  Model model_;
};

bool costs_differ(const Table& table) {
  const auto paid = table.costs.first(table.costs.size() - 1);
  return std::adjacent_find(paid.begin(), paid.end(), std::not_equal_to()) != paid.end();
}

// Every set of questions within the budget, or the first `limit` and one more.
std::vector<Interview> all_sets(const Table& table, const Interview& interview, std::size_t limit) {
  std::vector<Interview> sets{interview};
  std::vector<int> next{0};
  for (std::size_t at = 0; at < sets.size(); ++at)
    for (int question = next[at]; question < table.questions() && sets.size() <= limit; ++question)
      if (sets[at].can_ask(table, question))
        sets.push_back(sets[at].after(table, question)), next.push_back(question + 1);
  return sets;
}

}  // namespace

Model select_forward(const Table& table, Moments moments, const Interview& interview, Penalty penalty) {
  Model by_gain = Selection(table, moments, interview, penalty).run(false);
  if (by_gain.questions.empty() || !costs_differ(table)) return by_gain;
  // Neither order is safe alone: one wastes the budget on a dear question, the other crowds it out with trifles.
  Model by_ratio = Selection(table, moments, interview, penalty).run(true);
  return by_ratio.value <= by_gain.value ? by_ratio : by_gain;
}

Model select_best(const Table& table, Moments moments, const Interview& interview, Penalty penalty, Team& team) {
  Model best = select_forward(table, moments, interview, penalty);
  Interview chosen = interview;
  for (const int question : best.questions) chosen = chosen.after(table, question);
  bool changed = false;
  const auto attempt = [&](Interview start) {
    team.checkpoint();
    const Model model = select_forward(table, moments, start, penalty);
    if (!(model.value < best.value * (1 - 1e-9))) return false;
    for (const int question : model.questions) start = start.after(table, question);
    best = model, chosen = start;
    return changed = true;
  };

  const double work = double(table.width) * (best.features.size() + 4) * (best.features.size() + 4);
  const auto limit = static_cast<std::size_t>(std::min(2e7 / work, 3000.0));
  if (const auto sets = all_sets(table, interview, limit); sets.size() <= limit) {
    for (const Interview& set : sets) attempt(set.ended());
  } else {
    std::size_t attempts = 0;
    for (int question = 0, calm = 0; calm < table.questions() && attempts < limit; ++calm) {
      if (chosen.has(question) && !interview.has(question)) {
        Interview without = interview;
        for (int other = 0; other < table.questions(); ++other)
          if (other != question && chosen.has(other) && !interview.has(other)) without = without.after(table, other);
        ++attempts;
        if (attempt(without)) calm = 0;
      }
      question = (question + 1) % table.questions();
    }
  }
  if (!changed) return best;

  // Forward selection among the chosen questions puts them in order.
  Interview among = interview;
  for (int question = 0; question < table.questions(); ++question)
    if (!chosen.has(question)) among.status[question] = Status::skipped;
  best.questions = select_forward(table, moments, among, penalty).questions;
  for (const int feature : best.features) {
    const int question = table.question_of[feature];
    if (feature > 0 && !interview.has(question) && !std::count(best.questions.begin(), best.questions.end(), question))
      best.questions.push_back(question);
  }
  return best;
}

}  // namespace optant::questionnaire
