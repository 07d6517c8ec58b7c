// Arms whose draws seldom pass a bar. It finds the steps at which they do, without a draw at the others.
//
// An arm's density above the bar lies under an exponential curve (beliefs::Tail) of small area q. At each step
// the arm wakes with chance q, so it sleeps for a geometric time. On waking it takes a point under the curve,
// and has passed the bar if that point is under its density too. This is rejection sampling, so it is exact.
#pragma once

#include <cmath>
#include <vector>

#include "optant/bandits/calendar.hpp"
#include "optant/beliefs/tail.hpp"
#include "optant/support/noise.hpp"

namespace optant::bandits {

class Outsiders {
 public:
  explicit Outsiders(std::size_t arms) : calendar_(arms), sleepers_(arms) {}

  // Empties the set, and fixes the bar for the steps from `first` to before `end`.
  void open(double bar, std::uint64_t first, std::uint64_t end) {
    calendar_.clear();
    bar_ = bar;
    first_ = first;
    end_ = end;
  }

  double bar() const { return bar_; }
  std::uint64_t end() const { return end_; }

  // Takes the arm in from `step` on, or renews it, unless it would wake so often that plain draws cost less.
  bool admit(std::size_t arm, const beliefs::Tail<double>& tail, std::uint64_t step, random::Generator& generator) {
    calendar_.cancel(arm);
    const double chance = std::exp(tail.log_height) / tail.rate;
    if (!(tail.rate > 0 && chance < max_chance)) return false;
    sleepers_[arm] = {1 / tail.rate, -1 / std::log1p(-chance)};
    put_to_sleep(arm, step, generator);
    return true;
  }

  bool any_wakes(std::uint64_t step) const { return !calendar_.is_free(step - first_); }

  struct Waking {
    std::size_t arm;
    double distance;  // of its point above the bar
  };

  // One of the arms that wake at this step.
  Waking wake(std::uint64_t step, random::Generator& generator) {
    const std::size_t arm = calendar_.take(step - first_);
    put_to_sleep(arm, step + 1, generator);
    return {arm, generator.exponential() * sleepers_[arm].mean_distance};
  }

 private:
  static constexpr double max_chance = 0.125;

  struct Sleeper {
    double mean_distance;
    double sleep_scale;  // an exponential draw times this, rounded down, is the geometric time
  };

  void put_to_sleep(std::size_t arm, std::uint64_t step, random::Generator& generator) {
    const double sleep = generator.exponential() * sleepers_[arm].sleep_scale;
    if (sleep < static_cast<std::int64_t>(end_ - step)) {
      calendar_.book(arm, step - first_ + static_cast<std::int64_t>(sleep));
    }
  }

  Calendar calendar_;
  std::vector<Sleeper> sleepers_;
  double bar_ = 0;
  std::uint64_t first_ = 0;
  std::uint64_t end_ = 0;
};

}  // namespace optant::bandits
