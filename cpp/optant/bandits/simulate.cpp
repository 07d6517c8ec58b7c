#include "optant/bandits/simulate.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace optant::bandits {
namespace {

// A step is one long chain of dependent work, so a few bundles take turns and the processor overlaps them.
constexpr std::size_t max_bundles = 4;

// Arms times steps between looks at Ctrl-C: a few milliseconds at most.
constexpr std::size_t work_per_poll = std::size_t{1} << 16;

// Plays the rows of one chunk, a few bundles at a time.
class Player {
 public:
  Player(const Experiment& experiment, const Rule& rule, const Outputs& outputs, Team& team, std::size_t rows)
      : experiment_(experiment), outputs_(outputs), team_(team), points_(experiment.checkpoints.size()) {
    shape_ = experiment.environment.shape();
    shape_.horizon = experiment.horizon();
    const std::size_t lanes = rows == 1 ? 1 : simd::with_width([]<int W> { return W; });
    // The bundles' tables should fit the first-level cache together.
    const std::size_t bundles = std::clamp<std::size_t>(1024 / (shape_.arms * lanes), 1, max_bundles);
    shape_.rows = std::min(bundles, (rows + lanes - 1) / lanes) * lanes;
    strategy_ = rule.strategy(shape_);
    world_ = experiment.environment.world(shape_);
    for (auto* words : {&replications_, &arms_}) words->resize(shape_.rows);
    for (auto* numbers : {&notes_, &rewards_, &gaps_, &total_, &regret_}) numbers->resize(shape_.rows);
    pulled_contexts_.resize(shape_.features * shape_.rows);
    totals_.resize(shape_.rows * points_);
    regrets_.resize(totals_.size());
  }

  void play(std::size_t first, std::size_t end, Curves& curves) {
    for (; first < end; first += shape_.rows) {
      const std::size_t rows = std::min(end - first, shape_.rows);
      // Spare rows repeat the last.
      for (std::size_t row = 0; row < shape_.rows; ++row) {
        replications_[row] = experiment_.first + first + std::min(row, rows - 1);
        total_[row] = regret_[row] = 0;
      }
      world_->start(experiment_.reward_key, replications_.data());
      strategy_->start(experiment_.policy_key, replications_.data());
      play_to_horizon(first, rows);
      strategy_->recommend({shape_.horizon, nullptr, world_->finish()}, arms_.data());
      world_->judge(arms_.data(), gaps_.data());
      for (std::size_t row = 0; row < rows; ++row) {
        outputs_.total[first + row] = total_[row];
        outputs_.regret[first + row] = regret_[row];
        outputs_.opportunity_cost[first + row] = gaps_[row];
        curves.total.add(std::span(totals_).subspan(row * points_, points_));
        curves.regret.add(std::span(regrets_).subspan(row * points_, points_));
      }
    }
  }

 private:
  void play_to_horizon(std::size_t first, std::size_t rows) {
    const std::uint64_t horizon = shape_.horizon;
    const std::uint64_t stretch = std::max<std::size_t>(work_per_poll / shape_.arms, 1);
    std::size_t point = 0;
    for (std::uint64_t step = 0; step < horizon;) {
      const std::uint64_t steps = std::min(stretch, horizon - step);
      for (const std::uint64_t end = step + steps; step < end; ++step) {
        const Offer offer{step, nullptr, world_->begin(step)};
        strategy_->choose(offer, arms_.data(), notes_.data());
        world_->pull(offer, arms_.data(), rewards_.data(), gaps_.data());
        strategy_->observe({arms_.data(), rewards_.data(), notes_.data(), pulled_contexts(offer)});
        for (std::size_t row = 0; row < rows; ++row) {
          total_[row] += rewards_[row];
          regret_[row] += gaps_[row];
        }
        if (outputs_.arms || outputs_.rewards) record(first, rows, step);
        if (step + 1 == static_cast<std::uint64_t>(experiment_.checkpoints[point])) mark(rows, point++);
      }
      report(steps * rows);
    }
  }

  const double* pulled_contexts(const Offer& offer) {
    if (!offer.contexts || shape_.per_arm) return offer.contexts;
    for (std::size_t row = 0, size = pulled_contexts_.size(); row < shape_.rows; ++row) {
      const double* own = offer.contexts + arms_[row] * size;
      for (std::size_t at = row; at < size; at += shape_.rows) pulled_contexts_[at] = own[at];
    }
    return pulled_contexts_.data();
  }

  void record(std::size_t first, std::size_t rows, std::uint64_t step) {
    for (std::size_t row = 0; row < rows; ++row) {
      const std::size_t at = (first + row) * shape_.horizon + step;
      if (outputs_.arms) outputs_.arms[at] = arms_[row];
      if (outputs_.rewards) outputs_.rewards[at] = rewards_[row];
    }
  }

  void mark(std::size_t rows, std::size_t at) {
    for (std::size_t row = 0; row < rows; ++row, at += points_) {
      totals_[at] = total_[row];
      regrets_[at] = regret_[row];
    }
  }

  void report(std::uint64_t decisions) {
    unreported_ += decisions;
    if (unreported_ * shape_.arms < work_per_poll) return;
    team_.advance(static_cast<double>(std::exchange(unreported_, 0)) / experiment_.horizon() / experiment_.count);
    team_.checkpoint();
  }

  const Experiment& experiment_;
  const Outputs& outputs_;
  Team& team_;
  const std::size_t points_;
  Shape shape_;
  std::unique_ptr<Strategy> strategy_;
  std::unique_ptr<World> world_;
  std::uint64_t unreported_ = 0;
  std::vector<std::uint64_t> replications_, arms_;
  std::vector<double> notes_, rewards_, gaps_, total_, regret_, pulled_contexts_;
  std::vector<double> totals_;  // (rows in play, checkpoints), as is the next
  std::vector<double> regrets_;
};

// A small block is cut finer, so that threads can share it: into about eight chunks of whole bundles.
// Two replications would leave most lanes idle, so each runs alone. Threads and the SIMD level have no say.
std::size_t rows_per_chunk(const Experiment& experiment) {
  if (experiment.count <= 2) return 1;
  if (experiment.count <= 16) return 4;
  return std::min(chunk_size(experiment.environment.shape().arms, experiment.horizon()), experiment.count / 64 * 8 + 8);
}

}  // namespace

Curves simulate(const Experiment& experiment, const Rule& rule, const Outputs& outputs, Team& team) {
  experiment.environment.check(experiment.first, experiment.count, experiment.horizon());
  const std::size_t size = rows_per_chunk(experiment);
  const CurveMoments empty(experiment.checkpoints.size());
  std::vector<Curves> chunks((experiment.count + size - 1) / size);

  team.for_each(chunks.size(), [&](std::size_t chunk, int /*worker*/) {
    const std::size_t first = chunk * size;
    const std::size_t rows = std::min(size, experiment.count - first);
    Curves& curves = chunks[chunk] = {empty, empty};
    Player(experiment, rule, outputs, team, rows).play(first, first + rows, curves);
  });

  Curves all{empty, empty};
  for (const Curves& chunk : chunks) {
    all.total.add(chunk.total);
    all.regret.add(chunk.regret);
  }
  return all;
}

std::size_t chunk_size(std::size_t arms, std::uint64_t horizon) {
  constexpr std::size_t full_bundles = max_bundles * simd::max_width;
  return full_bundles * std::clamp<std::uint64_t>((1 << 14) / (horizon + arms), 1, 32);
}

}  // namespace optant::bandits
