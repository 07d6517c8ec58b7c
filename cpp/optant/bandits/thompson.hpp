// Thompson sampling: draw from each arm's belief, and pull the arm with the highest draw.
//
// Most draws cannot matter. So the policy sets a bar that the highest draw nearly always passes, and draws at
// every step only for the contenders, the arms with a fair chance to pass it. The outsiders speak up when they
// do pass. If no arm does, they are drawn after all, given that they lie below the bar. Wherever the bar stands,
// each arm is chosen with exactly the chance that its draw is the highest.
#pragma once

#include <numeric>
#include <vector>

#include "optant/bandits/outsiders.hpp"
#include "optant/bandits/scores.hpp"
#include "optant/beliefs/tally.hpp"

namespace optant::bandits {

template <class Belief>
struct Thompson {
  Belief prior;
};

template <class Belief>
class ThompsonPolicy {
 public:
  ThompsonPolicy(const Thompson<Belief>& rule, std::size_t arms)
      : prior_(rule.prior),
        arms_(arms),
        memory_(std::min<std::size_t>(min_period + arms / 4, 256)),
        tallies_(arms),
        arm_in_(arms),
        seat_of_(arms),
        draws_(arms),
        outsiders_(arms) {}

  void start(random::Key key, std::uint64_t replication) {
    generator_.start(key, replication);
    noise_.start(key, replication);
    tallies_.clear();
    std::iota(arm_in_.begin(), arm_in_.end(), 0);
    std::iota(seat_of_.begin(), seat_of_.end(), 0);
    contenders_ = arms_;
    outsiders_.open(lowest_score, 0, min_period);
    next_bar_ = -lowest_score;
  }

  template <int W>
  OPTANT_INLINE std::size_t choose(std::uint64_t step) {
    if (step == outsiders_.end()) [[unlikely]] {
      move_bar<W>(step);
    }
    Winner winner = best_contender<W>();
    while (outsiders_.any_wakes(step)) challenge(winner, step);
    if (winner.draw < outsiders_.bar() && contenders_ < arms_) [[unlikely]] {
      winner = best_below_bar<W>(winner.draw);
    }
    if (step + memory_ >= outsiders_.end()) next_bar_ = std::min(next_bar_, winner.draw);
    next_step_ = step + 1;
    return arm_in_[winner.seat];
  }

  OPTANT_INLINE void observe(std::size_t arm, double reward) {
    const std::size_t seat = seat_of_[arm];
    tallies_.add(seat, reward);
    if (seat >= contenders_) place(seat, belief(seat).tail(outsiders_.bar()), next_step_);
  }

  // The arm whose belief has the highest mean.
  template <int W>
  OPTANT_INLINE std::size_t recommend() {
    return arm_in_[draws_.best<W>(arms_, generator_, [&](std::size_t seat) { return belief(seat).mean(); })];
  }

 private:
  static constexpr std::uint64_t min_period = 32;
  static constexpr std::size_t batch = random::Noise::max_take / 2;

  struct Winner {
    std::size_t seat;
    double draw;
  };

  template <class V = double>
  OPTANT_INLINE auto belief(std::size_t seat) const {
    return prior_.updated(tallies_.at<V>(seat));
  }

  // Draws for the seats from `first` to before `end`, and returns the highest draw.
  template <int W>
  OPTANT_INLINE double draw(std::size_t first, std::size_t end) {
    using V = simd::Doubles<W>;
    using Lanes = decltype(belief<V>(0));
    const V lane = simd::to_double(simd::lane_indices<W>());
    V top = simd::splat<V>(lowest_score);
    for (; first < end; first += batch) {
      const std::size_t count = std::min(batch, end - first);
      const auto luck = Lanes::luck(noise_, count);
      for (std::size_t at = 0; at < count; at += W) {
        const V left = simd::splat<V>(static_cast<double>(static_cast<std::int64_t>(count - at)));
        const V drawn = belief<V>(first + at).draw(luck, at, simd::at_least(left, lane + 1.0), generator_);
        simd::store(&draws_[first + at], drawn);
        top = simd::max(top, lane < left ? drawn : top);
      }
    }
    return simd::largest(top);
  }

  template <int W>
  OPTANT_INLINE Winner best_contender() {
    if (contenders_ == 0) return {0, lowest_score};
    if (contenders_ == 1) return {0, draws_[0] = belief(0).draw(Belief::luck(noise_, 1), 0, 1, generator_)};
    const double top = draw<W>(0, contenders_);
    return {draws_.position_of<W>(top, contenders_, generator_), top};
  }

  OPTANT_INLINE void challenge(Winner& winner, std::uint64_t step) {
    const auto [arm, distance] = outsiders_.wake(step, generator_);
    const Belief woken = belief(seat_of_[arm]);
    const double drawn = woken.above(outsiders_.bar(), distance);
    if (drawn > winner.draw && generator_.exponential() > woken.sag(outsiders_.bar(), distance)) {
      winner = {seat_of_[arm], drawn};
    }
  }

  template <int W>
  OPTANT_INLINE Winner best_below_bar(double top) {
    draw<W>(contenders_, arms_);
    for (std::size_t seat = contenders_; seat < arms_; ++seat) {
      while (draws_[seat] > outsiders_.bar()) draws_[seat] = belief(seat).draw(generator_);
      top = std::max(top, draws_[seat]);
    }
    return {draws_.position_of<W>(top, arms_, generator_), top};
  }

  // The new bar is the lowest of the last few winning draws. Beliefs change ever more slowly, so it stands longer.
  template <int W>
  OPTANT_INLINE void move_bar(std::uint64_t step) {
    const std::uint64_t period = std::clamp<std::uint64_t>(step / 8, std::min(step, memory_), Calendar::max_days);
    outsiders_.open(std::exchange(next_bar_, -lowest_score), step, step + period);
    contenders_ = 0;
    for (std::size_t first = 0; first < arms_; first += W) {
      const auto tail = belief<simd::Doubles<W>>(first).tail(outsiders_.bar());
      for (std::size_t lane = 0; lane < std::min<std::size_t>(W, arms_ - first); ++lane) {
        place(first + lane, {tail.log_height[lane], tail.rate[lane]}, step);
      }
    }
  }

  // Leaves the arm in this seat among the outsiders, or moves it up to join the contenders.
  void place(std::size_t seat, const beliefs::Tail<double>& tail, std::uint64_t step) {
    if (outsiders_.admit(arm_in_[seat], tail, step, generator_)) return;
    const std::size_t front = contenders_++;
    tallies_.swap(seat, front);
    std::swap(seat_of_[arm_in_[seat]], seat_of_[arm_in_[front]]);
    std::swap(arm_in_[seat], arm_in_[front]);
  }

  Belief prior_;
  std::size_t arms_;
  std::uint64_t memory_;  // how many winning draws set the bar

  // Arms sit in seats, the contenders first, so that these fill whole lanes. Tallies and draws go by seat.
  beliefs::Tallies tallies_;
  std::vector<std::size_t> arm_in_;
  std::vector<std::size_t> seat_of_;
  std::size_t contenders_ = 0;
  Scores draws_;

  Outsiders outsiders_;
  double next_bar_ = 0;
  std::uint64_t next_step_ = 0;
  random::Generator generator_;
  random::Noise noise_;
};

}  // namespace optant::bandits
