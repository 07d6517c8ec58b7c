// The Bellman operator, (Tv)(s) = max_a gains[s, a] + discount * E v(s'), applied to one v after another.
//
// When v moves, no pair's worth rises by more than discount * max(new v - old v). So each pair keeps a ceiling, and
// its row is read only if the ceiling reaches the worth of its state's last choice (Hastings and van Nunen 1977).
#pragma once

#include "optant/dp/tabular/table.hpp"
#include "optant/support/cache_aligned.hpp"

namespace optant::dp::tabular {

struct Residual {
  Range change;              // of Tv - v, over the states that act, and 0 if an episode can end
  Range value;               // of Tv, over all states
  double rounding = 0;       // the most that an entry of Tv can be off
  std::size_t switches = 0;  // how many states changed their choice
};

class Backup {
 public:
  Backup(const Process& process, Team& team);

  // Sets next = T values. Of actions that tie, the first is chosen.
  Residual apply(std::span<const double> values, std::span<double> next);

  std::span<const std::int32_t> choices() const { return choices_; }

 private:
  void raise_ceilings(std::span<const double> values);

  template <class Matrix>
  void apply_to(const Matrix& rows, std::size_t begin, std::size_t end, std::span<double> next, int worker);

  const Process& process_;
  Team& team_;
  std::vector<double> values_;
  double magnitude_ = 0;
  double best_future_ = 0;         // no pair is worth more than its gain and this
  bool all_zero_ = true;           // so has every v been, and a pair's worth is its gain
  double rise_ = 0;                // added to every ceiling
  CacheAligned<double> ceilings_;  // by pair
  std::vector<std::int32_t> choices_;

  struct Rival {
    std::int32_t state;
    std::int32_t action;
  };
  struct alignas(64) Worker {
    std::vector<Rival> rivals;
    Residual residual;
  };
  std::vector<Worker> workers_;
};

}  // namespace optant::dp::tabular
