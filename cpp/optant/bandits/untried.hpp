// The arms that have neither a reward nor a pending choice. Drawing one takes constant time if all are on offer.
#pragma once

#include "optant/bandits/exploration.hpp"
#include "optant/bandits/lanes.hpp"
#include "optant/bandits/seating.hpp"

namespace optant::bandits {

template <class V>
class Untried {
 public:
  using U = simd::WordsLike<V>;

  explicit Untried(std::size_t arms) : seating_(arms) {}

  void reset() {
    seating_.reset();
    std::ranges::fill(left_, seating_.arm_in.size());
  }

  bool in_every_lane() const { return std::ranges::min(left_) > 0; }

  // One of those on offer, each as likely. There must be one.
  std::size_t draw(const Turn<V>& turn, double luck, int lane) {
    const auto arm_in = [&](std::size_t seat) { return seating_.arm_in.at(seat, lane); };
    if (!turn.limited()) return arm_in(uniform_choice(luck, left_[lane]));
    const auto offered = [&](std::size_t seat) { return turn.available[arm_in(seat) * turn.stride + lane] > 0; };
    std::size_t count = 0, seat = 0;
    for (std::size_t at = 0; at < left_[lane]; ++at) count += offered(at);
    for (std::size_t skipped = uniform_choice(luck, count); seat + 1 < left_[lane]; ++seat) {
      if (offered(seat) && skipped-- == 0) break;
    }
    return arm_in(seat);
  }

  void remove(std::size_t arm, int lane) {
    const std::size_t seat = seating_.seat_of.at(arm, lane);
    if (seat < left_[lane]) seating_.swap(seat, --left_[lane], lane);
  }

  // The rest serve one lane alone.
  bool holds(std::size_t arm) const { return seating_.seat_of.get(arm) < left_[0]; }

  void add(std::size_t arm) {
    if (arm == seating_.arm_in.size()) seating_.add();
    if (!holds(arm)) seating_.swap(seating_.seat_of.get(arm), left_[0]++, 0);
  }

  void keep(Archive& archive) {
    seating_.keep(archive);
    archive.keep("untried", left_[0]);
    Archive::require(left_[0] <= seating_.arm_in.size(), "untried");
  }

 private:
  Seating<U> seating_;  // they have the first seats
  std::uint64_t left_[simd::width_of<V>];
};

}  // namespace optant::bandits
