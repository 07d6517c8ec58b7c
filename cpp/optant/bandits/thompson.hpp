// Thompson sampling: draw from each arm's belief, and pull the arm with the highest draw.
//
// Once beliefs have narrowed, most draws cannot matter. So the policy sets a bar that the highest draw nearly
// always passes, and draws at every step only for the contenders, the arms with a fair chance to pass it.
// The outsiders speak up when they do pass. If no arm does, they are drawn after all, given that they lie below
// the bar. Wherever the bar stands, each arm is chosen with exactly the chance that its draw is the highest.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "optant/bandits/lanes.hpp"
#include "optant/bandits/outsiders.hpp"
#include "optant/bandits/ranking.hpp"

namespace optant::bandits {

template <class Belief, class V>
class ThompsonPolicy {
 public:
  using U = simd::WordsLike<V>;

  ThompsonPolicy(const Belief& prior, const Shape& shape) : ThompsonPolicy(prior, shape.arms) {}
  ThompsonPolicy(const Belief& prior, std::size_t arms)
      : prior_(prior),
        arms_(arms),
        memory_(std::min<std::size_t>(96 + arms, 512)),
        tallies_(arms),
        arm_in_(arms),
        seat_of_(arms),
        luck_(arms),
        draws_(arms),
        ranking_(arms),
        outsiders_(arms) {}

  OPTANT_INLINE void start(random::Key key, const U& replication) {
    generator_ = random::Generator<U>::keyed(key, replication);
    tallies_.clear();
    arm_in_.fill_in_order();
    seat_of_.fill_in_order();
    contenders_ = simd::splat<V>(static_cast<double>(arms_));
    busy_seats_ = arms_;
    barred_ = false;
    next_bar_ = simd::splat<V>(-lowest_score);
    // A bar does not repay its upkeep before a few thousand draws.
    outsiders_.open(0, std::max<std::size_t>(32, 2048 / arms_));
  }

  OPTANT_INLINE U choose(const Turn<V>& turn) {
    const std::uint64_t step = turn.step;
    if (step == outsiders_.end()) [[unlikely]] {
      move_bar(step);
    }
    Winner winner = barred_ ? best_with_bar(step) : best_contender<false>();
    if (step + memory_ >= outsiders_.end()) next_bar_ = simd::min(next_bar_, winner.draw);
    next_step_ = step + 1;
    return barred_ ? arm_in_.gather(winner.seat) : winner.seat;
  }

  OPTANT_INLINE void observe(const Outcome<V>& outcome) {
    const U arm = outcome.arm;
    const V reward = outcome.reward;
    const U seat = barred_ ? seat_of_.gather(arm) : arm;
    const auto tally = tallies_.add(seat, reward);
    if (const unsigned outside = simd::at_least(simd::to_double(seat), contenders_)) [[unlikely]] {
      const auto tail = prior_.updated(tally).tail(bar_);
      simd::for_lanes(outside,
                      [&](int lane) OPTANT_KERNEL { place(simd::lane_of(seat, lane), lane, tail, next_step_); });
    }
  }

  // The arm whose belief has the highest mean.
  OPTANT_INLINE U recommend(const Turn<V>&) {
    const auto mean = [&](std::size_t seat) OPTANT_KERNEL { return beliefs_in(seat).mean(); };
    return arm_in_.gather(ranking_.best(arms_, generator_.uniform(), mean).arm);
  }

  void chances(const Turn<V>&, double*) { throw std::logic_error("not live"); }
  void abandon(std::size_t) { throw std::logic_error("not live"); }
  void renew(std::size_t) { throw std::logic_error("not live"); }
  void keep(Archive&) { throw std::logic_error("not live"); }

 private:
  static constexpr int lanes = simd::width_of<V>;

  using Luck = typename decltype(std::declval<Belief>().updated(beliefs::Tally<V>{}))::Luck;

  struct Winner {
    U seat;
    V draw;
  };

  OPTANT_INLINE auto beliefs_in(std::size_t seat) const {
    return prior_.updated(beliefs::Tally<V>{tallies_.counts.get(seat), tallies_.sums.get(seat)});
  }

  Belief belief_in(std::size_t seat, int lane) {
    return prior_.updated(beliefs::Tally<double>{tallies_.counts.at(seat, lane), tallies_.sums.at(seat, lane)});
  }

  // Lanes differ in their number of contenders. Each uses random numbers for its own alone.
  template <bool Uneven>
  OPTANT_INLINE Winner best_contender() {
    auto generator = generator_;
    const V tie_luck = generator.uniform();
    // Three short loops overlap their turns far better than one long one.
    V position{};
    for (std::size_t seat = 0; seat < busy_seats_; ++seat, position += 1.0) {
      auto advanced = generator;
      luck_[seat] = Luck::from(advanced);
      if constexpr (Uneven) {
        generator.follow(advanced, position < contenders_);
      } else {
        generator = advanced;
      }
    }
    generator_ = generator;
    position = V{};
    for (std::size_t seat = 0; seat < busy_seats_; ++seat, position += 1.0) {
      const V drawn = beliefs_in(seat).draw(luck_[seat]);
      draws_.set(seat, position < contenders_ ? drawn : simd::splat<V>(lowest_score));
    }
    const auto best =
        ranking_.best(busy_seats_, tie_luck, [&](std::size_t seat) OPTANT_KERNEL { return draws_.get(seat); });
    return {best.arm, best.score};
  }

  OPTANT_INLINE Winner best_with_bar(std::uint64_t step) {
    Winner winner = best_contender<true>();
    while (outsiders_.any_wakes(step)) challenge(winner, step);
    simd::for_lanes(simd::below(winner.draw, bar_), [&](int lane) OPTANT_KERNEL { draw_below_bar(winner, lane); });
    return winner;
  }

  OPTANT_INLINE void challenge(Winner& winner, std::uint64_t step) {
    const auto [arm, lane, distance] = outsiders_.wake(step);
    const std::size_t seat = seat_of_.at(arm, lane);
    const Belief woken = belief_in(seat, lane);
    const double bar = simd::lane_of(bar_, lane);
    const double drawn = woken.above(bar, distance);
    if (drawn <= simd::lane_of(winner.draw, lane)) return;
    if (outsiders_.generator(lane).exponential() <= woken.sag(bar, distance)) return;
    simd::set_lane(winner.seat, lane, seat);
    simd::set_lane(winner.draw, lane, drawn);
  }

  OPTANT_INLINE void draw_below_bar(Winner& winner, int lane) {
    auto& generator = outsiders_.generator(lane);
    double top = simd::lane_of(winner.draw, lane);
    double ties = 1;
    for (auto seat = static_cast<std::size_t>(simd::lane_of(contenders_, lane)); seat < arms_; ++seat) {
      double drawn;
      do drawn = belief_in(seat, lane).draw(Belief::Luck::from(generator));
      while (drawn > simd::lane_of(bar_, lane));
      if (drawn < top) continue;
      ties = drawn > top ? 1 : ties + 1;
      top = drawn;
      if (generator.uniform() * ties < 1) simd::set_lane(winner.seat, lane, seat);
    }
    simd::set_lane(winner.draw, lane, top);
  }

  // The new bar is the lowest of the last few winning draws. Beliefs change ever more slowly, so it stands longer.
  OPTANT_INLINE void move_bar(std::uint64_t step) {
    const U seed = generator_.bits();
    for (int lane = 0; lane < lanes; ++lane) {
      outsiders_.generator(lane) = random::Generator<>::hashed(simd::lane_of(seed, lane));
    }
    const auto period = std::clamp<std::uint64_t>(step / 6, std::min(step / 3, memory_), Calendar::max_days);
    outsiders_.open(step, step + period);
    bar_ = next_bar_;
    next_bar_ = simd::splat<V>(-lowest_score);
    barred_ = true;
    contenders_ = V{};
    busy_seats_ = 1;
    for (std::size_t seat = 0; seat < arms_; ++seat) {
      const auto tail = beliefs_in(seat).tail(bar_);
      for (int lane = 0; lane < lanes; ++lane) place(seat, lane, tail, step);
    }
  }

  // Leaves the arm in this seat among the outsiders, or moves it up to join the contenders.
  OPTANT_INLINE void place(std::size_t seat, int lane, const beliefs::Tail<V>& tail, std::uint64_t step) {
    using simd::lane_of;
    const std::size_t arm = arm_in_.at(seat, lane);
    if (outsiders_.admit(arm, lane, {lane_of(tail.log_height, lane), lane_of(tail.rate, lane)}, step)) return;
    const auto front = static_cast<std::size_t>(lane_of(contenders_, lane));
    simd::set_lane(contenders_, lane, front + 1.0);
    busy_seats_ = std::max(busy_seats_, front + 1);
    std::swap(tallies_.counts.at(seat, lane), tallies_.counts.at(front, lane));
    std::swap(tallies_.sums.at(seat, lane), tallies_.sums.at(front, lane));
    std::swap(seat_of_.at(arm, lane), seat_of_.at(arm_in_.at(front, lane), lane));
    std::swap(arm_in_.at(seat, lane), arm_in_.at(front, lane));
  }

  Belief prior_;
  std::size_t arms_;
  std::uint64_t memory_;  // how many winning draws set the bar

  // Arms sit in seats, the contenders first, so that those of all lanes share the first few. Tallies go by seat.
  Tallies<V> tallies_;
  ByArm<U> arm_in_;
  ByArm<U> seat_of_;
  V contenders_;
  std::size_t busy_seats_;  // the most contenders of any lane
  std::vector<Luck> luck_;
  ByArm<V> draws_;
  Ranking<V> ranking_;

  bool barred_;  // until the first bar, each arm contends and sits in the seat of its own number
  V bar_;
  V next_bar_;
  Outsiders<lanes> outsiders_;
  std::uint64_t next_step_;
  random::Generator<U> generator_;
};

}  // namespace optant::bandits
