// An order of the arms in each lane, and its inverse.
#pragma once

#include <algorithm>
#include <utility>

#include "optant/bandits/archive.hpp"
#include "optant/bandits/by_arm.hpp"

namespace optant::bandits {

template <class U>
struct Seating {
  ByArm<U> arm_in;
  ByArm<U> seat_of;

  explicit Seating(std::size_t arms) : arm_in(arms), seat_of(arms) {}

  void reset() {
    arm_in.fill_in_order();
    seat_of.fill_in_order();
  }

  void swap(std::size_t seat, std::size_t other, int lane) {
    std::swap(seat_of.at(arm_in.at(seat, lane), lane), seat_of.at(arm_in.at(other, lane), lane));
    std::swap(arm_in.at(seat, lane), arm_in.at(other, lane));
  }

  // The rest serve one lane alone.
  bool in_order() { return std::ranges::is_sorted(arm_in.numbers()); }

  // A new arm takes a new last seat.
  void add() {
    const std::size_t arm = arm_in.size();
    for (ByArm<U>* order : {&arm_in, &seat_of}) {
      order->resize(arm + 1);
      order->set(arm, arm);
    }
  }

  void keep(Archive& archive) {
    archive.keep("seating", arm_in.numbers());
    if (!archive.reading) return;
    const std::size_t arms = arm_in.size();
    seat_of.fill(arms);
    for (std::size_t seat = 0; seat < arms; ++seat) {
      const std::size_t arm = arm_in.get(seat);
      Archive::require(arm < arms && seat_of.get(arm) == arms, "seating");
      seat_of.set(arm, seat);
    }
  }
};

}  // namespace optant::bandits
