// A patient's parameters, with what the scheme works out from them once.
#pragma once

#include "optant/glucose/equations.hpp"

namespace optant::glucose {

inline constexpr int long_step = 3;
inline constexpr std::array insulin_slots{S1, S2, Ip, Il, X, I1, Id};
inline constexpr int insulin_size = insulin_slots.size();

// The exact step of the insulin states under a constant infusion: carry * states + infused * infusion + constant.
template <class P>
struct InsulinStep {
  P carry[insulin_size][insulin_size];
  P infused[insulin_size];
  P constant[insulin_size];
};

template <class P>
struct Patient : Parameters<P> {
  P basal;           // units a minute
  P mass_per_gram;   // what a gram adds to the stomach's reference mass: 1000, or 1 in the legacy variant
  P short_capacity;  // the largest Vm0 + Vmx X at which a step of one minute is stable
  P long_capacity;   // and a long step
  InsulinStep<P> short_insulin, long_insulin;
};

// Throws if the patient's rates are too fast for steps of one minute.
Patient<double> make_patient(const Parameters<double>& parameters, double basal, bool legacy);

}  // namespace optant::glucose
