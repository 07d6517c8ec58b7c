#include "optant/glucose/simulator.hpp"

namespace optant::glucose {
namespace {

// Following one gut alone costs about as much as this many bodies with their own guts in lanes.
constexpr std::size_t fewest_to_share = 6;
constexpr std::size_t most_to_share = 2048;

// One gut through its meals. A regular plan soon repeats itself to the last bit, so recent stretches are kept.
class SharedGut {
 public:
  SharedGut(const Patient<double>& patient, const State<double>& state) : patient_(patient), state_(state) {}

  const Digestion& next(double grams, int minutes) {
    state_[to_eat] += grams;
    auto found = std::ranges::find_if(
        recent_, [&](const Digestion& earlier) { return earlier.minutes == minutes && earlier.start == state_; });
    if (found == recent_.end()) {
      found = recent_.begin() + made_++ % recent_.size();
      found->follow(patient_, state_, minutes);
    }
    state_ = found->end;
    return *found;
  }

 private:
  const Patient<double>& patient_;
  State<double> state_;
  std::array<Digestion, 16> recent_;
  std::size_t made_ = 0;
};

bool have_one_gut(const Episodes& episodes) {
  for (std::size_t replication = 1; replication < episodes.replications; ++replication) {
    if (episodes.patient(replication) != episodes.patient(0)) return false;
    for (const Slot k : {Q1, Q2, Qg, to_eat, meal_mass, last_bite})
      if (episodes.states[replication][k] != episodes.states[0][k]) return false;
    for (std::size_t meal = 0; meal < episodes.meals; ++meal)
      if (episodes.grams(replication, meal) != episodes.grams(0, meal) ||
          episodes.minutes(replication, meal) != episodes.minutes(0, meal))
        return false;
  }
  return true;
}

// Runs `count` episodes from number `first`, which is replication * rules + rule.
void run_block(const Simulator& simulator, const Episodes& episodes, const Outcomes& outcomes, std::size_t first,
               std::size_t count, bool share, Team& team) {
  struct Label {
    std::size_t rule, replication, outcome;
  };
  std::vector<Label> labels(count);
  std::vector<Row> rows(count);
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t rule = (first + i) % episodes.rules, replication = (first + i) / episodes.rules;
    labels[i] = {rule, replication, rule * episodes.replications + replication};
    rows[i].state = episodes.states[replication];
    rows[i].patient = &simulator.patients[episodes.patient(replication)];
    rows[i].glucose = blood_glucose(*rows[i].patient, rows[i].state);
    outcomes.score[labels[i].outcome] = 0;
  }
  SharedGut gut(*rows[0].patient, rows[0].state);
  for (std::size_t meal = 0; meal < episodes.meals; ++meal) {
    for (std::size_t i = 0; i < count; ++i) {
      const auto [rule, replication, outcome] = labels[i];
      Row& row = rows[i];
      const double reading = simulator.read(row.glucose, episodes.noise(replication, meal));
      const std::int64_t slot = episodes.slot(replication, meal);
      const double dose =
          slot < 0 ? 0
                   : episodes.terms[rule * episodes.slots + slot].dose(episodes.counted(replication, meal), reading);
      row.dose = simulator.deliver(dose);
      row.grams = episodes.grams(replication, meal);
      row.minutes = static_cast<double>(episodes.minutes(replication, meal));
      row.sensitivity = episodes.sensitivity(replication, meal);
      if (!outcomes.readings) continue;
      outcomes.readings[outcome * episodes.meals + meal] = reading;
      outcomes.doses[outcome * episodes.meals + meal] = dose;
    }
    live(rows, simulator.timing, share ? &gut.next(rows[0].grams, static_cast<int>(rows[0].minutes)) : nullptr);
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t outcome = labels[i].outcome;
      outcomes.score[outcome] += rows[i].score;
      if (!outcomes.readings) continue;
      outcomes.scores[outcome * episodes.meals + meal] = rows[i].score;
      outcomes.failures[outcome * episodes.meals + meal] = rows[i].state[failed];
    }
    team.checkpoint();
  }
  for (std::size_t i = 0; i < count; ++i) outcomes.failed[labels[i].outcome] = rows[i].state[failed];
}

}  // namespace

void run(const Simulator& simulator, const Episodes& episodes, const Outcomes& outcomes, Team& team) {
  const std::size_t total = episodes.rules * episodes.replications;
  if (total == 0) return;
  const auto ratio_up = [](std::size_t a, std::size_t b) { return (a + b - 1) / b; };
  const bool one_gut = have_one_gut(episodes);
  const bool share = one_gut || episodes.rules >= fewest_to_share;
  // No block straddles two groups. Those that share a gut are as large as the threads allow.
  const std::size_t group = share && !one_gut ? episodes.rules : total, groups = total / group;
  const std::size_t parts = std::max(ratio_up(team.size(), groups), ratio_up(group, most_to_share));
  const std::size_t size = simd::max_width * (share ? ratio_up(group, parts * simd::max_width) : 1);
  const std::size_t blocks_in_group = ratio_up(group, size);
  team.for_each(groups * blocks_in_group, [&](std::size_t block, int) {
    const std::size_t offset = block % blocks_in_group * size;
    run_block(simulator, episodes, outcomes, block / blocks_in_group * group + offset, std::min(size, group - offset),
              share, team);
  });
}

}  // namespace optant::glucose
