// The 13-state glucose-insulin model of Dalla Man, Rizza and Cobelli (2007), in the symbols of the patient table.
//
// V is a double or SIMD lanes. P is V, or a double if all lanes hold one patient. Time is in minutes.
#pragma once

#include <array>

#include "optant/support/exponential.hpp"

namespace optant::glucose {

// The model's states, and then what eating and failure must remember.
enum Slot { Q1, Q2, Qg, Gp, Gt, Ip, X, I1, Id, Il, S1, S2, Gs, to_eat, meal_mass, last_bite, failed, state_size };

template <class V>
using State = std::array<V, state_size>;

template <class P>
struct Parameters {
  P BW, Vg, Vi, f, b, d, kmax, kmin, kabs, k1, k2, ke1, ke2, m1, m2, m4, m30, p2u, ki, kd, ka1, ka2, ksc, kp1, kp2, kp3,
      Fsnc, Vm0, Vmx, Km0, Ib;
};

inline constexpr std::array parameter_names{
    "BW",  "Vg",  "Vi", "f",  "b",   "d",   "kmax", "kmin", "kabs", "k1",  "k2",   "ke1", "ke2", "m1",  "m2", "m4",
    "m30", "p2u", "ki", "kd", "ka1", "ka2", "ksc",  "kp1",  "kp2",  "kp3", "Fsnc", "Vm0", "Vmx", "Km0", "Ib"};

inline constexpr double pmol_per_unit = 6000;
inline constexpr double mg_per_gram = 1000;
inline constexpr double grams_per_minute = 5;
inline constexpr double lowest_glucose = 10;
inline constexpr double highest_glucose = 600;

template <class V>
OPTANT_INLINE V clip(const V& x, double low, double high) {
  return simd::min(simd::max(x, simd::splat<V>(low)), simd::splat<V>(high));
}

// x > 0 ? a : b, by the sign bit: GCC splits a comparison that serves several choices into single lanes.
template <class V>
OPTANT_INLINE V if_positive(const V& x, const V& a, const V& b) {
  using U = simd::WordsLike<V>;
  const U mask = U{} - (simd::bit_cast<U>(0.0 - x) >> 63);
  return simd::bit_cast<V>((simd::bit_cast<U>(a) & mask) | (simd::bit_cast<U>(b) & ~mask));
}

// The stomach empties slowly while it holds between the shares d and b of the meal, and fast otherwise.
template <class V, class P>
struct Emptying {
  const Parameters<P>& p;
  V full, full_steepness, empty, empty_steepness;

  OPTANT_INLINE Emptying(const Parameters<P>& parameters, const V& meal) : p(parameters) {
    const V mass = simd::max(meal, simd::splat<V>(1e-30));
    full = p.b * mass;
    empty = p.d * mass;
    full_steepness = 5.0 / (mass - full);
    empty_steepness = 5.0 / empty;
  }

  // The model's two tanh terms, written with tanh(x / 2) = 1 - 2 / (1 + exp x).
  OPTANT_INLINE V rate(const V& held) const {
    const V upper = 1.0 + simd::exp(clip((held - full) * full_steepness, -50, 50));
    const V lower = 1.0 + simd::exp(clip((held - empty) * empty_steepness, -50, 50));
    return p.kmax + (p.kmax - p.kmin) * (upper - lower) / (upper * lower);
  }
};

// The slopes of Q1, Q2 and Qg.
template <class V, class P>
OPTANT_INLINE std::array<V, 3> gut_slopes(const Emptying<V, P>& emptying, const std::array<V, 3>& gut, const V& bite) {
  const auto& [solid, liquid, intestine] = gut;
  const V ground = emptying.p.kmax * solid;
  const V emptied = emptying.rate(solid + liquid) * liquid;
  return {mg_per_gram * bite - ground, ground - emptied, emptied - emptying.p.kabs * intestine};
}

// The slopes of the seven insulin states, which are affine in those states and the units infused a minute.
template <class V, class P>
OPTANT_INLINE State<V> insulin_slopes(const Parameters<P>& p, const State<V>& x, const V& infusion) {
  const V plasma = x[Ip] * (1.0 / p.Vi);
  State<V> slope{};
  slope[S1] = pmol_per_unit * infusion / p.BW - (p.ka1 + p.kd) * x[S1];
  slope[S2] = p.kd * x[S1] - p.ka2 * x[S2];
  slope[Ip] = p.m1 * x[Il] - (p.m2 + p.m4) * x[Ip] + p.ka1 * x[S1] + p.ka2 * x[S2];
  slope[Il] = p.m2 * x[Ip] - (p.m1 + p.m30) * x[Il];
  slope[X] = p.p2u * (plasma - p.Ib - x[X]);
  slope[I1] = p.ki * (plasma - x[I1]);
  slope[Id] = p.ki * (x[I1] - x[Id]);
  return slope;
}

// What meals and insulin do to glucose at one instant. T is a double if all lanes share one gut.
template <class V, class T = V>
struct Forcing {
  T appearance;  // Ra
  V liver;       // kp1 - kp3 Id
  V capacity;    // Vm0 + Vmx X
};

// Sensitivity scales insulin's action about the fasting level, so it leaves the fasting equilibrium alone.
template <class V, class P, class T>
OPTANT_INLINE Forcing<V, T> forcing(const Parameters<P>& p, const T& appearance, const V& x, const V& id,
                                    const V& sensitivity) {
  return {appearance, (p.kp1 + (sensitivity - 1.0) * (p.kp3 * p.Ib)) - (sensitivity * p.kp3) * id,
          p.Vm0 + (sensitivity * p.Vmx) * x};
}

// The slopes of Gp, Gt and Gs.
template <class V, class P, class T>
OPTANT_INLINE std::array<V, 3> glucose_slopes(const Parameters<P>& p, const std::array<V, 3>& glucose,
                                              const Forcing<V, T>& forced) {
  const auto& [plasma, tissue, skin] = glucose;
  const V produced = simd::max(forced.liver - p.kp2 * plasma, V{});
  const V excreted = p.ke1 * simd::max(plasma - p.ke2, V{});
  const V exchanged = p.k1 * plasma - p.k2 * tissue;
  const V used = forced.capacity * tissue / (p.Km0 + tissue);
  return {(produced + (forced.appearance - p.Fsnc)) - (excreted + exchanged), exchanged - used,
          p.ksc * (plasma - skin)};
}

}  // namespace optant::glucose
