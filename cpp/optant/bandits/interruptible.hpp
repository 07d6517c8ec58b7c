// For a strategy whose one choice may take far longer than its shape suggests.
#pragma once

#include <functional>

#include "optant/bandits/strategy.hpp"
#include "optant/support/team.hpp"

namespace optant::bandits {

struct Interruptible {
  std::function<void()> checkpoint;  // cancels by throwing; empty in a live agent
};

inline void let_interrupt(Strategy& strategy, Team& team) {
  if (auto* slow = dynamic_cast<Interruptible*>(&strategy)) slow->checkpoint = [&team] { team.checkpoint(); };
}

}  // namespace optant::bandits
