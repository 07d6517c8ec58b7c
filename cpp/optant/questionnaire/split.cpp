#include "optant/questionnaire/split.hpp"

#include <cmath>
#include <limits>
#include <numeric>

namespace optant::questionnaire {
namespace {

struct Cut {
  double value = std::numeric_limits<double>::infinity();
  int low_rows = 0;
  std::vector<int> order;
};

Cut best_cut(const Table& table, const Codes& codes, const Sample& sample, const Interview& interview, int feature,
             int wanted, Team& team) {
  const Bins bins = codes.bins(feature, sample.rows, wanted);
  const int question = table.question_of[feature];
  const Interview next = interview.has(question) ? interview : interview.after(table, question);
  Cut best{.order = codes.sorted(feature, sample.rows, bins)};
  Gram low(table.padded_width());
  int start = 0;
  for (const int end : std::span(bins.ends).first(bins.ends.size() - 1)) {
    team.checkpoint();
    low.add(table.cells, table.stride, Rows(best.order).subspan(start, end - start), team);
    const double value = select_forward(table, {low}, next, sample.penalty).value +
                         select_forward(table, {sample.gram, &low}, next, sample.penalty).value;
    if (value < best.value) best.value = value, best.low_rows = end;
    start = end;
  }
  return best;
}

// Trying a feature costs a Gram matrix, so in a wide table only the most promising are tried.
std::vector<int> shortlist(const Table& table, const Codes& codes, const Sample& sample, const Interview& interview,
                           Team& team) {
  std::vector<int> candidates;
  for (int j = table.first(); j < table.end; ++j) {
    const int question = table.question_of[j];
    if (interview.has(question) || (j < table.width && interview.can_ask(table, question))) candidates.push_back(j);
  }
  const std::size_t room = std::max(4, 32768 / (table.width * table.width));
  if (candidates.size() <= room) return candidates;

  const std::vector<double> scores = screen(table, codes, sample, interview, candidates, team);
  std::vector<int> ranked(candidates.size());
  std::iota(ranked.begin(), ranked.end(), 0);
  std::stable_sort(ranked.begin(), ranked.end(), [&](int a, int b) { return scores[a] > scores[b]; });
  // The scores ignore costs, so half the places go to questions that would be asked anyway.
  const std::vector<int>& planned = sample.model.questions;
  std::vector<int> chosen, others;
  for (const int at : ranked) {
    const int question = table.question_of[candidates[at]];
    const bool cheap = interview.has(question) || std::count(planned.begin(), planned.end(), question);
    (cheap && chosen.size() < room / 2 ? chosen : others).push_back(candidates[at]);
  }
  chosen.insert(chosen.end(), others.begin(), others.begin() + (room - chosen.size()));
  return chosen;
}

}  // namespace

std::optional<Split> find_split(const Table& table, const Codes& codes, const Sample& sample,
                                const Interview& interview, Team& team) {
  const double choices = table.width - table.first() + 2;
  const double chance = 2 * std::log(8 * choices) + (sample.model.features.size() - 1) * std::log(choices);
  const double to_beat = sample.model.value - sample.noise * chance;
  if (sample.rows.size() < 2 * least_leaf || to_beat <= 0) return {};
  const std::vector<int> candidates = shortlist(table, codes, sample, interview, team);
  if (candidates.empty()) return {};

  std::vector<double> values(candidates.size());
  team.for_each(candidates.size(), [&](std::size_t at, int) {
    values[at] = best_cut(table, codes, sample, interview, candidates[at], 8, team).value;
  });
  const auto least = std::min_element(values.begin(), values.end());
  if (*least >= sample.model.value) return {};
  const int feature = candidates[least - values.begin()];
  const Cut cut = best_cut(table, codes, sample, interview, feature, 128, team);
  if (!(cut.value < to_beat)) return {};
  const auto middle = cut.order.begin() + cut.low_rows;
  return Split{feature, {cut.order.begin(), middle}, {middle, cut.order.end()}, chance};
}

}  // namespace optant::questionnaire
