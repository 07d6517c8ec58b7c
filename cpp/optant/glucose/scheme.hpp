// The steps that solve the model. Each part is solved in the way that its structure allows:
//
// - the gut depends on meals alone and has sharp turns: Runge-Kutta by the minute, or by the half while eating;
// - insulin is linear: its exact solution;
// - glucose is slow: Runge-Kutta over one minute or three, forced by the other two.
#pragma once

#include "optant/glucose/patient.hpp"

namespace optant::glucose {

// The classical step of three states. slopes(y, k) is asked at the start (k = 0), the middle (1) and the end (2).
template <class V, class H, class Slopes>
OPTANT_INLINE std::array<V, 3> runge_kutta(const std::array<V, 3>& y, const H& h, Slopes slopes) {
  using Three = std::array<V, 3>;
  const auto plus = [](const Three& a, const auto& factor, const Three& b) OPTANT_KERNEL {
    return Three{a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]};
  };
  const Three k1 = slopes(y, 0);
  const Three k2 = slopes(plus(y, 0.5 * h, k1), 1);
  const Three k3 = slopes(plus(y, 0.5 * h, k2), 1);
  const Three k4 = slopes(plus(y, h, k3), 2);
  return plus(y, h * (1.0 / 6), plus(plus(k1, 2.0, plus(k2, 1.0, k3)), 1.0, k4));
}

// Eats and digests for one minute.
template <class V, class P>
OPTANT_INLINE void digest(const Patient<P>& p, State<V>& x) {
  const V bite = simd::min(x[to_eat], simd::splat<V>(grams_per_minute));
  const V first_bite = if_positive(x[last_bite], V{}, bite);
  x[meal_mass] = if_positive(first_bite, x[Q1] + x[Q2], x[meal_mass]) + p.mass_per_gram * bite;
  x[to_eat] -= bite;
  x[last_bite] = bite;

  const Emptying<V, P> emptying(p, x[meal_mass]);
  std::array<V, 3> gut{x[Q1], x[Q2], x[Qg]};
  V h = if_positive(bite, simd::splat<V>(0.5), simd::splat<V>(1.0));
#pragma GCC unroll 1
  for (int parts = simd::below(V{}, bite) ? 2 : 1; parts > 0; --parts, h = 1.0 - h)
    gut = runge_kutta(gut, h, [&](const auto& y, int) OPTANT_KERNEL { return gut_slopes(emptying, y, bite); });
  x[Q1] = gut[0], x[Q2] = gut[1], x[Qg] = gut[2];
}

// All that glucose needs to know of the gut at one instant, in mg/kg.
template <class T>
struct Appearance {
  T rate;     // a minute
  T to_come;  // from all that has been served
};

template <class V, class P>
OPTANT_INLINE Appearance<V> appearance(const Patient<P>& p, const State<V>& x) {
  const P share = p.f / p.BW;
  return {share * p.kabs * x[Qg], share * (mg_per_gram * x[to_eat] + x[Q1] + x[Q2] + x[Qg])};
}

// Whether insulin state `from` ever affects `to`, as positions in `insulin_slots`.
constexpr bool reaches(int from, int to) {
  if (insulin_slots[from] == X) return from == to;
  return from <= to || (insulin_slots[from] == Il && insulin_slots[to] == Ip);
}

// Calls visit<0>() to visit<6>(). A plain loop would leave `reaches` to be asked at run time.
template <class Visit>
OPTANT_INLINE void for_insulin(Visit visit) {
  [&]<int... K>(std::integer_sequence<int, K...>)
      OPTANT_KERNEL { (visit.template operator()<K>(), ...); }(std::make_integer_sequence<int, insulin_size>{});
}

template <class V, class P>
OPTANT_INLINE void move_insulin(const InsulinStep<P>& step, State<V>& x, const V& infusion) {
  const State<V> before = x;
  for_insulin([&]<int To>() OPTANT_KERNEL {
    V sum = step.infused[To] * infusion + step.constant[To];
    for_insulin([&]<int From>() OPTANT_KERNEL {
      if constexpr (reaches(From, To)) sum += step.carry[To][From] * std::get<insulin_slots[From]>(before);
    });
    std::get<insulin_slots[To]>(x) = sum;
  });
}

// The cubic with given values and slopes at the ends of a step of length h, at the share t of that step.
template <class V>
OPTANT_INLINE V between(const V& start, const V& start_slope, const V& end, const V& end_slope, double h, double t) {
  return start + (t * t * (3 - 2 * t)) * (end - start) +
         ((h * t * (1 - t) * (1 - t)) * start_slope - (h * t * t * (1 - t)) * end_slope);
}

// Moves insulin and glucose on by Minutes, and returns the uptake capacity, on which the step's stability depends.
template <int Minutes, class V, class P, class T>
OPTANT_INLINE V metabolise(const Patient<P>& p, State<V>& x, const Appearance<T>& start, const Appearance<T>& end,
                           const V& infusion, const V& sensitivity) {
  constexpr double h = Minutes;
  const State<V> before = x;
  move_insulin(Minutes == 1 ? p.short_insulin : p.long_insulin, x, infusion);
  const State<V> first = insulin_slopes(p, before, infusion), last = insulin_slopes(p, x, infusion);
  const auto midway = [&](Slot k) OPTANT_KERNEL { return 0.5 * (before[k] + x[k]) + (h / 8) * (first[k] - last[k]); };
  // With this middle rate the step takes in exactly what left the gut.
  const T middle_rate = (1.5 / h) * (start.to_come - end.to_come) - 0.25 * (start.rate + end.rate);
  const std::array forced{forcing(p, start.rate, before[X], before[Id], sensitivity),
                          forcing(p, middle_rate, midway(X), midway(Id), sensitivity),
                          forcing(p, end.rate, x[X], x[Id], sensitivity)};

  const auto glucose = runge_kutta(std::array{x[Gp], x[Gt], x[Gs]}, h, [&](const auto& y, int k) OPTANT_KERNEL {
    auto slopes = glucose_slopes(p, y, forced[k]);
    // After an overdose the tissue settles within seconds. Slowed to a stable pace, it settles at the same level.
    if constexpr (Minutes == 1)
      slopes[1] *= p.short_capacity / simd::max(forced[k].capacity, simd::splat<V>(p.short_capacity));
    return slopes;
  });
  x[Gp] = glucose[0], x[Gt] = glucose[1], x[Gs] = glucose[2];
  return forced[2].capacity;
}

template <class V, class P>
OPTANT_INLINE V blood_glucose(const Patient<P>& p, const State<V>& x) {
  return x[Gs] * (1.0 / p.Vg);
}

// Blood glucose at the share t of a step of length h.
template <class V, class P>
OPTANT_INLINE V glucose_between(const Patient<P>& p, const State<V>& start, const State<V>& end, double h, double t) {
  const auto slope = [&](const State<V>& x)
                         OPTANT_KERNEL { return glucose_slopes(p, std::array{x[Gp], x[Gt], x[Gs]}, Forcing<V>{})[2]; };
  return between(start[Gs], slope(start), end[Gs], slope(end), h, t) * (1.0 / p.Vg);
}

}  // namespace optant::glucose
