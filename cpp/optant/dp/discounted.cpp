#include "optant/dp/discounted.hpp"

#include "optant/dp/bellman.hpp"
#include "optant/dp/chain.hpp"

namespace optant::dp {
namespace {

using enum Correction::Finish;

Answer discounted(const Model& model, Iteration& iteration, const BackUp& back_up, bool can_end, Stop stop,
                  Team& team) {
  const double discount = model.discount, steps_ahead = discount / (1 - discount);
  const Costs costs(model);
  Pace pace(team);
  double last_gap = infinity, least_gap = infinity, sweeps_since_least = 0;
  for (int round = 0, sweeps = 0;; ++round) {
    const auto [change, value] = iteration.back_up(back_up);
    if (change.low > change.high) return iteration.answer(0, 0);

    const double shift = steps_ahead * change.middle(), gap = steps_ahead * change.radius();
    const double rounding = relative_rounding(model) * (value.magnitude() + change.magnitude()) / (1 - discount);
    const double largest = value.magnitude(shift) - gap - rounding;
    // A constant added to every reward must not loosen the stop, or it would spoil the decisions.
    const double target = stop.tolerance * std::max(1.0, std::min(largest, 2 * value.radius() / (1 - discount)));
    sweeps_since_least = gap < least_gap ? 0 : sweeps_since_least + sweeps;
    least_gap = std::min(least_gap, gap);
    const bool stalled = gap <= rounding / 8 || sweeps_since_least > 1e4 + 100 * steps_ahead + 100.0 * model.states();
    if (gap + rounding <= target || stalled || !std::isfinite(gap)) return iteration.answer(shift, gap + rounding);
    pace.record(costs.backup + sweeps * costs.sweep, gap, target);
    if (pace.exceeds(stop.budget, target)) return {{}, {}, infinity, 0, true};

    // Near the end, the last round's rate says how few sweeps will do.
    const double needed = gap < last_gap / 2 ? (sweeps + 1) * std::log(gap / target) / std::log(last_gap / gap) : 0;
    // The first policies are soon replaced, and a late one repays a closer evaluation.
    const int most = round < 2 ? costs.usual_sweeps() * 2 / 3 : costs.usual_sweeps() * (1 + std::min(round / 8, 16));
    sweeps = needed > 0 && needed < 1.5 * most ? static_cast<int>(1.1 * needed) + 1 : most;
    last_gap = gap;
    // A constant in the change has a closed form unless episodes end.
    const double centre = can_end ? 0 : change.middle();
    // Only plain sweeps are sure to converge, so extrapolation waits for progress whenever it has made none.
    const auto finish = round >= 2 && sweeps_since_least == 0 ? extrapolated : last;
    iteration.correct(change, centre, centre / (1 - discount), sweeps, finish);
  }
}

Answer average(const Model& model, Iteration& iteration, const BackUp& back_up, Stop stop, Team& team) {
  const Costs costs(model);
  // The bounds never meet if states differ in their gain.
  const double budget = std::min(stop.budget, 4e4 * costs.sweep);
  Pace pace(team);
  double least_gap = infinity;
  for (int round = 0, sweeps = 0;; ++round) {
    const auto [change, value] = iteration.back_up(back_up);
    const double gain = change.middle(), gap = change.radius();
    const double rounding = relative_rounding(model) * (value.magnitude() + change.magnitude());
    const double target = stop.tolerance * std::max(1.0, std::min(std::abs(gain) - gap - rounding, 2 * value.radius()));
    const bool met = gap + rounding <= target;
    const bool stalled = gap <= rounding / 8 || !std::isfinite(gap);
    if (!met && !stalled) pace.record(costs.backup + sweeps * costs.sweep, gap, target);
    if (met || stalled || pace.exceeds(budget, target)) {
      Answer answer = iteration.answer(-value.middle(), gap + rounding);
      answer.gain = gain;
      answer.abandoned = !met;
      return answer;
    }
    sweeps = costs.usual_sweeps() * (1 + std::min(round / 4, 16));
    // Extrapolation cannot settle a periodic chain, so it goes on only while it pays.
    iteration.correct(change, gain, -value.middle(), sweeps,
                      round >= 2 && gap < least_gap / 2 ? extrapolated : averaged);
    least_gap = std::min(least_gap, gap);
  }
}

Answer fixed_point(const Model& model, std::vector<double> start, bool can_end, Stop stop, Team& team,
                   const BackUp& back_up) {
  Iteration iteration(model, std::move(start), can_end, team);
  if (model.discount < 1) return discounted(model, iteration, back_up, can_end, stop, team);
  return average(model, iteration, back_up, stop, team);
}

}  // namespace

Answer optimize(const Model& model, std::span<const double> held, bool can_end, Stop stop, Team& team) {
  std::vector<double> start(held.size());
  std::vector<std::size_t> held_states;
  for (std::size_t state = 0; state < held.size(); ++state) {
    if (std::isnan(held[state])) continue;
    start[state] = held[state];
    held_states.push_back(state);
  }
  Bellman bellman(model);
  return fixed_point(model, std::move(start), can_end, stop, team, [&](auto values, auto next, auto choices) {
    bellman.improve(values, next, choices, team);
    for (const auto state : held_states) choices[state] = no_decision;
  });
}

Answer evaluate(const Model& model, std::span<const std::int32_t> choices, std::span<const double> rewards,
                bool can_end, Stop stop, Team& team) {
  Chain<double> chain(model);
  chain.follow(choices, team);
  const auto back_up = [&](auto values, auto next, auto followed) {
    chain.step(rewards.data(), values.data(), next.data(), team);
    std::ranges::copy(choices, followed.begin());
  };
  return fixed_point(model, std::vector<double>(rewards.size()), can_end, stop, team, back_up);
}

}  // namespace optant::dp
