#include "optant/dp/discounted.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "optant/dp/bellman.hpp"
#include "optant/dp/chain.hpp"
#include "optant/dp/correction.hpp"

namespace optant::dp {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

struct Extent {
  double low = infinity;
  double high = -infinity;

  void cover(double lowest, double highest) {
    low = std::min(low, lowest);
    high = std::max(high, highest);
  }
  double middle() const { return low / 2 + high / 2; }
  double radius() const { return high / 2 - low / 2; }
  double magnitude(double shift = 0) const { return std::max(std::abs(low + shift), std::abs(high + shift)); }
};

struct Residual {
  Extent change;
  Extent value;
};

// How many sweeps cost as much as a few backups.
int sweeps_per_backup(const Model& model) {
  double shared = 0;
  for (const auto& step : model.contractions) shared += step.output_size() * step.factor->mean_length() / 8;
  const double per_pair = (model.last->mean_length() + 2) * model.states();
  const double backup = 2 * shared + per_pair * model.decisions() / (model.lanes() > 1 ? 4 : 1) + 12.0 * model.states();
  return static_cast<int>(std::clamp(2.2 * backup / (shared + per_pair / 2), 6.0, 100.0));
}

class Iteration {
 public:
  Iteration(const Model& model, std::vector<double> start, bool can_end, Team& team)
      : model_(model),
        can_end_(can_end),
        team_(team),
        correction_(model, can_end, team),
        values_(std::move(start)),
        next_(values_.size()),
        choices_(values_.size()) {}

  // back_up(values, next, choices) applies the operator whose fixed point is wanted.
  template <class BackUp>
  Discounted run(double tolerance, BackUp back_up) {
    const double discount = model_.discount, steps_ahead = discount / (1 - discount);
    const int usual_sweeps = sweeps_per_backup(model_);
    double first_gap = 0, last_gap = infinity, least_gap = infinity, sweeps_since_least = 0, reported = 0;
    int sweeps = usual_sweeps;
    for (int round = 0;; ++round) {
      back_up(values_, next_, choices_);
      const auto [change, value] = residual();
      if (change.low > change.high) return {std::move(values_), std::move(choices_), 0};

      const double shift = steps_ahead * change.middle(), gap = steps_ahead * change.radius();
      const double rounding = relative_rounding(model_) * (value.magnitude() + change.magnitude()) / (1 - discount);
      const double largest = value.magnitude(shift) - gap - rounding;
      // A constant added to every reward must not loosen the stop, or it would spoil the decisions.
      const double target = tolerance * std::max(1.0, std::min(largest, 2 * value.radius() / (1 - discount)));
      sweeps_since_least = gap < least_gap ? 0 : sweeps_since_least + sweeps;
      least_gap = std::min(least_gap, gap);
      const bool stalled =
          gap <= rounding / 8 || sweeps_since_least > 1e4 + 100 * steps_ahead + 100.0 * model_.states();
      if (gap + rounding <= target || stalled || !std::isfinite(gap)) return finish(shift, gap + rounding);

      if (round == 0) first_gap = gap;
      const double done = std::log(first_gap / least_gap) / std::log(std::max(first_gap / target, 2.0));
      team_.advance(done - reported);
      reported = done;

      // Near the end, the last round's rate says how few sweeps will do.
      const double needed = gap < last_gap / 2 ? (sweeps + 1) * std::log(gap / target) / std::log(last_gap / gap) : 0;
      const int most = usual_sweeps * (1 + std::min(round / 8, 16));
      sweeps = needed > 0 && needed < 1.5 * most ? static_cast<int>(1.1 * needed) + 1 : most;
      last_gap = gap;
      // Only plain sweeps are sure to converge, so extrapolation waits for progress whenever it has made none.
      correct(change, sweeps, round >= 3 && sweeps_since_least == 0);
    }
  }

 private:
  template <class Visit>
  void for_acting_states(Visit visit) {
    in_ranges(team_, values_.size(), 8, [&](std::size_t begin, std::size_t end, int) {
      for (std::size_t state = begin; state < end; ++state) {
        if (choices_[state] != no_decision) visit(state);
      }
    });
  }

  Residual residual() {
    std::vector<Residual> parts(team_.size());
    in_ranges(team_, values_.size(), 8, [&](std::size_t begin, std::size_t end, int worker) {
      Residual part = parts[worker];
      for (std::size_t state = begin; state < end; ++state) {
        if (choices_[state] == no_decision) continue;
        const double change = next_[state] - values_[state];
        part.change.cover(change, change);
        part.value.cover(next_[state], next_[state]);
      }
      parts[worker] = part;
    });
    Residual whole;
    for (const auto& part : parts) {
      whole.change.cover(part.change.low, part.change.high);
      whole.value.cover(part.value.low, part.value.high);
    }
    // The end of an episode is one more state, whose value never changes.
    if (can_end_ && whole.change.low <= whole.change.high) whole.change.cover(0, 0);
    return whole;
  }

  // values += d + discount P d + ... + (discount P)^sweeps d. A constant in d has a closed form unless episodes end.
  void correct(const Extent& change, int sweeps, bool extrapolate) {
    const double centre = can_end_ ? 0 : change.middle();
    const double scale = change.magnitude(-centre), shift = centre / (1 - model_.discount);
    constexpr float floor = 1e-20f;  // keeps the far reaches of a sparse change from turning denormal
    for_acting_states([&, to = correction_.change(), shrink = 1 / std::max(scale, 1e-300)](std::size_t state) {
      to[state] = static_cast<float>((next_[state] - values_[state] - centre) * shrink) + floor;
    });
    const auto correction = correction_.solve(choices_, sweeps, extrapolate);
    for_acting_states([&](std::size_t state) { values_[state] += scale * correction[state] + shift; });
  }

  Discounted finish(double shift, double error_bound) {
    for_acting_states([&](std::size_t state) { values_[state] = next_[state] + shift; });
    return {std::move(values_), std::move(choices_), error_bound};
  }

  const Model& model_;
  const bool can_end_;
  Team& team_;
  Correction correction_;
  std::vector<double> values_;
  std::vector<double> next_;
  std::vector<std::int32_t> choices_;
};

}  // namespace

double relative_rounding(const Model& model) {
  std::size_t operations = model.last->longest_row + model.terms.size() + 4;
  for (const auto& step : model.contractions) operations += step.factor->longest_row + 1;
  return static_cast<double>(operations) * std::numeric_limits<double>::epsilon();
}

Discounted optimize(const Model& model, std::span<const double> held, bool can_end, double tolerance, Team& team) {
  std::vector<double> start(held.size());
  std::vector<std::size_t> held_states;
  for (std::size_t state = 0; state < held.size(); ++state) {
    if (std::isnan(held[state])) continue;
    start[state] = held[state];
    held_states.push_back(state);
  }
  Bellman bellman(model);
  return Iteration(model, std::move(start), can_end, team).run(tolerance, [&](auto& values, auto& next, auto& choices) {
    bellman.improve(values, next, choices, team);
    for (const auto state : held_states) choices[state] = no_decision;
  });
}

Discounted evaluate(const Model& model, std::span<const std::int32_t> choices, std::span<const double> rewards,
                    bool can_end, double tolerance, Team& team) {
  Chain<double> chain(model);
  chain.follow(choices, team);
  Iteration iteration(model, std::vector<double>(rewards.size()), can_end, team);
  return iteration.run(tolerance, [&](auto& values, auto& next, auto& followed) {
    chain.step(rewards.data(), values.data(), next.data(), team);
    std::ranges::copy(choices, followed.begin());
  });
}

}  // namespace optant::dp
