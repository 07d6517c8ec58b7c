#include "optant/bandits/simulate.hpp"

#include <algorithm>
#include <memory>
#include <vector>

namespace optant::bandits {
namespace {

// Steps are played in stretches, so that the loop over them does no book-keeping.
constexpr std::size_t max_stretch = 256;

// Arms times steps between looks at Ctrl-C: a few milliseconds at most.
constexpr std::size_t work_per_poll = std::size_t{1} << 18;

// One thread's policy, arms and scratch space.
template <class Policy>
class Player {
 public:
  Player(Policy policy, const Experiment& experiment, const Outputs& outputs, Team& team)
      : policy_(std::move(policy)),
        arms_(experiment.law, experiment.arms, experiment.reward_key),
        experiment_(experiment),
        outputs_(outputs),
        team_(team),
        stretch_(std::clamp<std::size_t>(work_per_poll / experiment.arms, 1, max_stretch)),
        total_curve_(experiment.checkpoints.size()),
        regret_curve_(experiment.checkpoints.size()) {}

  template <int W>
  OPTANT_INLINE void replicate(std::size_t row, Curves& curves) {
    start(row);
    for (std::uint64_t step = 0; step < experiment_.horizon(); step += stretch_) {
      const std::size_t steps = std::min<std::uint64_t>(stretch_, experiment_.horizon() - step);
      play<W>(step, steps);
      keep(row, step, steps);
      report(steps);
    }
    outputs_.total[row] = total_;
    outputs_.regret[row] = regret_;
    outputs_.opportunity_cost[row] = arms_.gap(policy_.template recommend<W>());
    curves.total.add(total_curve_);
    curves.regret.add(regret_curve_);
  }

 private:
  struct Step {
    std::size_t arm;
    double reward;
    double total;
    double regret;
  };

  void start(std::size_t row) {
    const bool shared = experiment_.means.size() == experiment_.arms;
    arms_.start(experiment_.first + row,
                experiment_.means.subspan(shared ? 0 : row * experiment_.arms, experiment_.arms));
    policy_.start(experiment_.policy_key, experiment_.first + row);
    total_ = regret_ = 0;
    checkpoint_ = 0;
  }

  template <int W>
  OPTANT_INLINE void play(std::uint64_t first, std::size_t steps) {
    double total = total_, regret = regret_;
    for (std::size_t at = 0; at < steps; ++at) {
      const std::size_t arm = policy_.template choose<W>(first + at);
      const double reward = arms_.pull(arm);
      policy_.observe(arm, reward);
      log_[at] = {arm, reward, total += reward, regret += arms_.gap(arm)};
    }
    total_ = total;
    regret_ = regret;
  }

  void keep(std::size_t row, std::uint64_t first, std::size_t steps) {
    const auto checkpoints = experiment_.checkpoints;
    for (; checkpoint_ < checkpoints.size() && checkpoints[checkpoint_] - first <= steps; ++checkpoint_) {
      const Step& last = log_[checkpoints[checkpoint_] - first - 1];
      total_curve_[checkpoint_] = last.total;
      regret_curve_[checkpoint_] = last.regret;
    }
    const std::size_t offset = row * experiment_.horizon() + first;
    const auto played = std::span(log_).first(steps);
    if (outputs_.arms) std::ranges::transform(played, outputs_.arms + offset, &Step::arm);
    if (outputs_.rewards) std::ranges::transform(played, outputs_.rewards + offset, &Step::reward);
  }

  void report(std::size_t steps) {
    unreported_ += steps;
    if (unreported_ * experiment_.arms < work_per_poll) return;
    team_.advance(static_cast<double>(std::exchange(unreported_, 0)) / experiment_.horizon() / experiment_.count);
    team_.checkpoint();
  }

  Policy policy_;
  Arms arms_;
  const Experiment& experiment_;
  const Outputs& outputs_;
  Team& team_;
  const std::size_t stretch_;
  std::size_t unreported_ = 0;

  double total_ = 0;
  double regret_ = 0;
  std::size_t checkpoint_ = 0;
  std::array<Step, max_stretch> log_;
  std::vector<double> total_curve_;
  std::vector<double> regret_curve_;
};

template <class Settings>
Curves simulate_with(const Experiment& experiment, const Settings& rule, const Outputs& outputs, Team& team) {
  using OurPlayer = Player<decltype(make_policy(rule, 0))>;
  const std::size_t size = chunk_size(experiment.arms, experiment.horizon());
  const Moments empty(experiment.checkpoints.size());
  std::vector<Curves> chunks((experiment.count + size - 1) / size);
  std::vector<std::unique_ptr<OurPlayer>> players(team.size());

  team.for_each(chunks.size(), [&](std::size_t chunk, int worker) {
    auto& player = players[worker];
    if (!player) player = std::make_unique<OurPlayer>(make_policy(rule, experiment.arms), experiment, outputs, team);
    Curves curves{empty, empty};
    simd::dispatch([&]<int W>() OPTANT_KERNEL {
      const std::size_t end = std::min((chunk + 1) * size, experiment.count);
      for (std::size_t row = chunk * size; row < end; ++row) player->template replicate<W>(row, curves);
    });
    chunks[chunk] = std::move(curves);
  });

  Curves all{empty, empty};
  for (const Curves& chunk : chunks) {
    all.total.add(chunk.total);
    all.regret.add(chunk.regret);
  }
  return all;
}

}  // namespace

std::size_t chunk_size(std::size_t arms, std::uint64_t horizon) {
  return std::clamp<std::uint64_t>((1 << 17) / (horizon + arms), 1, 512);
}

Curves simulate(const Experiment& experiment, const Rule& rule, const Outputs& outputs, Team& team) {
  return std::visit([&](const auto& settings) { return simulate_with(experiment, settings, outputs, team); }, rule);
}

}  // namespace optant::bandits
