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

// The replications that share SIMD lanes: `rows` of the block, from `first_row` on. Spare lanes repeat the last.
template <class Settings, class V>
struct alignas(64) Bundle {
  using U = simd::WordsLike<V>;

  typename PolicyFor<Settings, V>::Type policy;
  Arms<V> arms;
  std::size_t first_row;
  int rows;
  U arm;
  V reward, total, regret;

  Bundle(const Experiment& experiment, const Settings& rule)
      : policy(rule, experiment.arms), arms(experiment.law, experiment.arms, experiment.reward_key) {}

  OPTANT_INLINE void start(const Experiment& experiment, std::size_t first, std::size_t end) {
    first_row = first;
    rows = std::min<std::size_t>(simd::width_of<V>, end - first);
    const U row = simd::from_lanes<U>([&](int lane) { return std::uint64_t{first + std::min(lane, rows - 1)}; });
    const std::size_t stride = experiment.means.size() == experiment.arms ? 0 : experiment.arms;
    arms.start(row + experiment.first, [&](std::size_t at) OPTANT_KERNEL {
      return simd::from_lanes<V>(
          [&](int lane) OPTANT_KERNEL { return experiment.means[simd::lane_of(row, lane) * stride + at]; });
    });
    policy.start(experiment.policy_key, row + experiment.first);
    total = regret = V{};
  }

  // Sets out[row * stride] for each row.
  template <class T, class Lanes>
  OPTANT_INLINE void write(T* out, std::size_t stride, const Lanes& values) const {
    for (int lane = 0; lane < rows; ++lane) out[(first_row + lane) * stride] = simd::lane_of(values, lane);
  }
};

// Plays the rows of one chunk, a few bundles at a time.
template <class Settings, class V>
class Player {
 public:
  Player(const Experiment& experiment, const Settings& rule, const Outputs& outputs, Team& team, std::size_t rows)
      : experiment_(experiment), outputs_(outputs), team_(team), points_(experiment.checkpoints.size()) {
    // The bundles' tables should fit the first-level cache together.
    const std::size_t count = std::clamp<std::size_t>(1024 / (experiment.arms * lanes), 1, max_bundles);
    bundles_.reserve(count);
    while (bundles_.size() < count && bundles_.size() * lanes < rows) bundles_.emplace_back(experiment, rule);
    totals_.resize(bundles_.size() * lanes * points_);
    regrets_.resize(totals_.size());
  }

  OPTANT_INLINE void play(std::size_t first, std::size_t end, Curves& curves) {
    while (first < end) {
      const std::size_t rows = std::min(end - first, bundles_.size() * lanes);
      const auto bundles = std::span(bundles_).first((rows + lanes - 1) / lanes);
      for (std::size_t at = 0; at < bundles.size(); ++at) bundles[at].start(experiment_, first + at * lanes, end);
      play_to_horizon(bundles, rows);
      for (auto& bundle : bundles) finish(bundle);
      for (std::size_t row = 0; row < rows; ++row) {
        curves.total.add(std::span(totals_).subspan(row * points_, points_));
        curves.regret.add(std::span(regrets_).subspan(row * points_, points_));
      }
      first += rows;
    }
  }

 private:
  static constexpr int lanes = simd::width_of<V>;
  using OurBundle = Bundle<Settings, V>;

  OPTANT_INLINE void play_to_horizon(std::span<OurBundle> bundles, std::size_t rows) {
    const std::uint64_t horizon = experiment_.horizon();
    const std::uint64_t stretch = std::max<std::size_t>(work_per_poll / experiment_.arms, 1);
    const bool recording = outputs_.arms || outputs_.rewards;
    std::size_t point = 0;
    for (std::uint64_t step = 0; step < horizon;) {
      const std::uint64_t steps = std::min(stretch, horizon - step);
      for (const std::uint64_t end = step + steps; step < end; ++step) {
        for (auto& bundle : bundles) bundle.arm = bundle.policy.choose(step);
        for (auto& bundle : bundles) {
          const auto arm = bundle.arm;
          bundle.regret += bundle.arms.gap(arm);
          bundle.total += bundle.reward = bundle.arms.pull(arm);
        }
        for (auto& bundle : bundles) bundle.policy.observe(bundle.arm, bundle.reward);
        if (recording) record(bundles, step);
        if (step + 1 == static_cast<std::uint64_t>(experiment_.checkpoints[point])) mark(bundles, point++);
      }
      report(steps * rows);
    }
  }

  OPTANT_INLINE void record(std::span<const OurBundle> bundles, std::uint64_t step) {
    for (const auto& bundle : bundles) {
      if (outputs_.arms) bundle.write(outputs_.arms + step, experiment_.horizon(), bundle.arm);
      if (outputs_.rewards) bundle.write(outputs_.rewards + step, experiment_.horizon(), bundle.reward);
    }
  }

  OPTANT_INLINE void mark(std::span<const OurBundle> bundles, std::size_t at) {
    for (const auto& bundle : bundles) {
#pragma GCC unroll 8
      for (int lane = 0; lane < lanes; ++lane, at += points_) {
        totals_[at] = simd::lane_of(bundle.total, lane);
        regrets_[at] = simd::lane_of(bundle.regret, lane);
      }
    }
  }

  OPTANT_INLINE void finish(OurBundle& bundle) {
    bundle.write(outputs_.total, 1, bundle.total);
    bundle.write(outputs_.regret, 1, bundle.regret);
    bundle.write(outputs_.opportunity_cost, 1, bundle.arms.gap(bundle.policy.recommend()));
  }

  void report(std::uint64_t decisions) {
    unreported_ += decisions;
    if (unreported_ * experiment_.arms < work_per_poll) return;
    team_.advance(static_cast<double>(std::exchange(unreported_, 0)) / experiment_.horizon() / experiment_.count);
    team_.checkpoint();
  }

  const Experiment& experiment_;
  const Outputs& outputs_;
  Team& team_;
  const std::size_t points_;
  std::uint64_t unreported_ = 0;
  std::vector<OurBundle> bundles_;
  std::vector<double> totals_;  // (rows in play, checkpoints), as is the next
  std::vector<double> regrets_;
};

// A small block is cut finer, so that threads can share it: into about eight chunks of whole bundles.
// Two replications would leave most lanes idle, so each runs alone. Threads and the SIMD level have no say.
std::size_t rows_per_chunk(const Experiment& experiment) {
  if (experiment.count <= 2) return 1;
  if (experiment.count <= 16) return 4;
  return std::min(chunk_size(experiment.arms, experiment.horizon()), experiment.count / 64 * 8 + 8);
}

template <class Settings>
Curves simulate_with(const Experiment& experiment, const Settings& rule, const Outputs& outputs, Team& team) {
  const std::size_t size = rows_per_chunk(experiment);
  const CurveMoments empty(experiment.checkpoints.size());
  std::vector<Curves> chunks((experiment.count + size - 1) / size);

  team.for_each(chunks.size(), [&](std::size_t chunk, int /*worker*/) {
    const std::size_t first = chunk * size;
    const std::size_t rows = std::min(size, experiment.count - first);
    Curves& curves = chunks[chunk] = {empty, empty};
    if (rows == 1) return Player<Settings, double>(experiment, rule, outputs, team, 1).play(first, first + 1, curves);
    simd::dispatch([&]<int W>() OPTANT_KERNEL {
      Player<Settings, simd::Doubles<W>>(experiment, rule, outputs, team, rows).play(first, first + rows, curves);
    });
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
  constexpr std::size_t full_bundles = max_bundles * simd::max_width;
  return full_bundles * std::clamp<std::uint64_t>((1 << 14) / (horizon + arms), 1, 32);
}

Curves simulate(const Experiment& experiment, const Rule& rule, const Outputs& outputs, Team& team) {
  return std::visit([&](const auto& settings) { return simulate_with(experiment, settings, outputs, team); }, rule);
}

}  // namespace optant::bandits
