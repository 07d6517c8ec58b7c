// Arms whose draws seldom pass a bar. It finds the steps at which they do, without a draw at the others.
//
// An arm's density above the bar lies under an exponential curve (beliefs::Tail) of small area q. At each step
// the arm wakes with chance q, so it sleeps for a geometric time. On waking it takes a point under the curve,
// and has passed the bar if that point is under its density too. This is rejection sampling, so it is exact.
#pragma once

#include <array>
#include <cmath>
#include <vector>

#include "optant/bandits/calendar.hpp"
#include "optant/beliefs/tail.hpp"
#include "optant/support/generator.hpp"

namespace optant::bandits {

// Each lane has its own outsiders and its own random numbers.
template <int Lanes>
class Outsiders {
 public:
  explicit Outsiders(std::size_t arms) : calendar_(arms * Lanes), distances_(arms * Lanes), sleeps_(arms * Lanes) {}

  void grow(std::size_t arms) {
    calendar_.grow(arms * Lanes);
    distances_.resize(arms * Lanes);
    sleeps_.resize(arms * Lanes);
  }

  // Empties the set, which then serves the steps from `first` to before `end`.
  void open(std::uint64_t first, std::uint64_t end) {
    calendar_.clear();
    first_ = first;
    end_ = end;
  }

  std::uint64_t first() const { return first_; }
  std::uint64_t end() const { return end_; }
  random::Generator<>& generator(int lane) { return generators_[lane]; }

  // The chance of waking at a step, or 1 if the arm would wake so often that plain draws cost less.
  static double waking_chance(const beliefs::Tail<double>& tail) {
    if (!(tail.rate > 0)) return 1;
    const double chance = std::exp(tail.log_height) / tail.rate;
    return chance < max_chance ? chance : 1;
  }

  // Takes the arm in from `step` on, or renews it, unless plain draws cost less.
  bool admit(std::size_t arm, int lane, const beliefs::Tail<double>& tail, std::uint64_t step) {
    const std::size_t entry = arm * Lanes + lane;
    calendar_.cancel(entry);
    const double chance = waking_chance(tail);
    if (chance == 1) return false;
    distances_[entry] = 1 / tail.rate;
    sleeps_[entry] = -1 / std::log1p(-std::max(chance, 1e-300));
    put_to_sleep(entry, step);
    return true;
  }

  bool any_wakes(std::uint64_t step) const { return !calendar_.is_free(step - first_); }

  struct Waking {
    std::size_t arm;
    int lane;
    double distance;  // of its point above the bar
  };

  // One of the arms that wake at this step.
  Waking wake(std::uint64_t step) {
    const std::size_t entry = calendar_.take(step - first_);
    const int lane = entry % Lanes;
    put_to_sleep(entry, step + 1);
    return {entry / Lanes, lane, generators_[lane].exponential() * distances_[entry]};
  }

  // `step` is the next one.
  void keep(Archive& archive, std::uint64_t step) {
    calendar_.keep(archive);
    archive.keep("distances", std::span(distances_));
    archive.keep("sleeps", std::span(sleeps_));
    archive.keep("side generator", generators_[0]);
    archive.keep("first step", first_);
    archive.keep("end step", end_);
    Archive::require(first_ <= step && step <= end_ && end_ - first_ <= Calendar::max_days, "end step");
    Archive::require(std::ranges::all_of(sleeps_, [](double sleep) { return sleep >= 0; }), "sleeps");
  }

 private:
  static constexpr double max_chance = 0.15;

  void put_to_sleep(std::size_t entry, std::uint64_t step) {
    const double sleep = generators_[entry % Lanes].exponential() * sleeps_[entry];
    if (sleep < static_cast<std::int64_t>(end_ - step)) {
      calendar_.book(entry, step - first_ + static_cast<std::int64_t>(sleep));
    }
  }

  Calendar calendar_;
  std::vector<double> distances_;  // the mean distance of a waking arm's point
  std::vector<double> sleeps_;     // an exponential draw times this, rounded down, is the geometric time
  std::array<random::Generator<>, Lanes> generators_{};
  std::uint64_t first_ = 0;
  std::uint64_t end_ = 0;
};

}  // namespace optant::bandits
