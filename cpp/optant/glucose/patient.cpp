#include "optant/glucose/patient.hpp"

#include <algorithm>
#include <stdexcept>

namespace optant::glucose {
namespace {

// Runge-Kutta is stable up to a rate times a step of 2.78.
constexpr double stable_product = 2.4;

// Sums the Taylor series of each minute's solution.
State<double> follow_insulin(const Parameters<double>& p, State<double> x, double infusion, int minutes) {
  Parameters<double> linear = p;
  linear.Ib = 0;
  for (int minute = 0; minute < minutes; ++minute) {
    State<double> term = insulin_slopes(p, x, infusion);
    for (int order = 2; order < 60; ++order) {
      for (const Slot slot : insulin_slots) x[slot] += term[slot];
      term = insulin_slopes(linear, term, 0.0);
      for (double& value : term) value /= order;
    }
  }
  return x;
}

InsulinStep<double> insulin_step(const Parameters<double>& p, int minutes) {
  Parameters<double> linear = p;
  linear.Ib = 0;
  const State<double> infused = follow_insulin(linear, {}, 1, minutes), constant = follow_insulin(p, {}, 0, minutes);
  InsulinStep<double> step;
  for (int from = 0; from < insulin_size; ++from) {
    State<double> unit{};
    unit[insulin_slots[from]] = 1;
    const State<double> carried = follow_insulin(linear, unit, 0, minutes);
    for (int to = 0; to < insulin_size; ++to) step.carry[to][from] = carried[insulin_slots[to]];
    step.infused[from] = infused[insulin_slots[from]];
    step.constant[from] = constant[insulin_slots[from]];
  }
  return step;
}

}  // namespace

Patient<double> make_patient(const Parameters<double>& p, double basal, bool legacy) {
  const double exchange = p.k1 + p.k2 + p.kp2 + p.ke1;
  if (!(std::max({p.kabs, p.kmax, p.kmin, p.ksc, p.p2u, p.ki, p.ka1 + p.kd, p.ka2, exchange + p.Vm0 / p.Km0}) <
        stable_product))
    throw std::invalid_argument(
        "a patient's kabs, kmax, kmin, ksc, p2u, ki, ka1 + kd, ka2 and k1 + k2 + kp2 + ke1 + Vm0 / Km0 must each be "
        "below 2.4 a minute");
  if (!(p.m1 + p.m2 + p.m4 + p.m30 < 10))
    throw std::invalid_argument("a patient's m1 + m2 + m4 + m30 must be below 10 a minute");
  const bool takes_long_steps = std::max({p.ksc, p.p2u, p.ki}) * long_step < 1;
  return {p,
          basal,
          legacy ? 1 : mg_per_gram,
          (stable_product - exchange) * p.Km0,
          takes_long_steps ? (stable_product / long_step - exchange) * p.Km0 : -HUGE_VAL,
          insulin_step(p, 1),
          insulin_step(p, long_step)};
}

}  // namespace optant::glucose
