#include "optant/glucose/stretch.hpp"

#include <algorithm>

#include "optant/glucose/score.hpp"

namespace optant::glucose {
namespace {

bool is_safe(double glucose) { return glucose >= lowest_glucose && glucose <= highest_glucose; }

template <class V>
OPTANT_INLINE int largest(const V& lanes) {
  double most = 0;
  for (int lane = 0; lane < simd::width_of<V>; ++lane) most = std::max<double>(most, lanes[lane]);
  return static_cast<int>(most);
}

template <class V>
struct Progress {
  State<V> state;
  V glucose;   // stops changing at a failure
  V score;     // summed over the minutes
  V capacity;  // the largest met by a long step before any failure

  // Takes the other's lanes where `choice` is positive.
  OPTANT_INLINE void take(const Progress& other, const V& choice) {
#pragma GCC unroll 17
    for (int k = 0; k < state_size; ++k) state[k] = if_positive(choice, other.state[k], state[k]);
    glucose = if_positive(choice, other.glucose, glucose);
    score = if_positive(choice, other.score, score);
    capacity = if_positive(choice, other.capacity, capacity);
  }
};

// One stretch of a vector of rows. P is a double if they share a patient and a gut, and V if not.
template <class V, class P>
struct Stretch {
  static constexpr bool is_shared = simd::is_scalar<P>;

  const Patient<P>& patient;
  const Digestion* shared;
  std::span<Row> rows;
  V sensitivity, dose_rate, dose_start, dose_end;

  // Positive where glucose is outside its safe range.
  OPTANT_INLINE static V excess(const V& glucose) {
    return simd::max(lowest_glucose - glucose, glucose - highest_glucose);
  }

  template <int Minutes>
  OPTANT_INLINE void record(const Progress<V>& before, const State<V>& after, const V& clock, unsigned lanes) const {
    lanes &= simd::at_least(V{}, excess(before.glucose));
    for (int minute = 1; minute <= Minutes; ++minute) {
      const V glucose = minute == Minutes
                            ? blood_glucose(patient, after)
                            : glucose_between(patient, before.state, after, Minutes, double(minute) / Minutes);
      simd::for_lanes(lanes, [&](int lane) OPTANT_KERNEL {
        rows[lane].trace[static_cast<int>(clock[lane]) + minute - 1] = glucose[lane];
      });
    }
  }

  // Takes each lane's number of steps, from its own minute. Lanes that finish early are set aside while the rest go on.
  template <int Minutes>
  OPTANT_INLINE void walk(Progress<V>& result, const V& from, const V& steps) const {
    const int count = largest(steps), offset = largest(from);
    const int fewest = count - largest(if_positive(steps, double(count) - steps, V{}));
    Progress<V> now = result;
    for (int step = 0; step < count; ++step) {
      const Progress<V> before = now;
      const V clock = from + double(step * Minutes);
      V infusion = simd::splat<V>(patient.basal);
      if constexpr (Minutes == 1)
        infusion += if_positive((clock - dose_start + 0.5) * (dose_end - clock - 0.5), dose_rate, V{});

      Appearance<P> start, end;
      if constexpr (is_shared) {
        start = shared->course[offset + step * Minutes];
        end = shared->course[offset + (step + 1) * Minutes];
      } else {
        start = appearance(patient, now.state);
#pragma GCC unroll 1
        for (int minute = 0; minute < Minutes; ++minute) digest(patient, now.state);
        end = appearance(patient, now.state);
      }
      const V capacity = metabolise<Minutes>(patient, now.state, start, end, infusion, sensitivity);

      const V earlier_excess = excess(now.glucose);
      if constexpr (Minutes > 1)
        now.capacity = if_positive(earlier_excess, now.capacity, simd::max(capacity, now.capacity));
      // The clip also turns the NaN of an overflowing input into a failure.
      now.glucose = if_positive(earlier_excess, now.glucose, clip(blood_glucose(patient, now.state), 0, 1e6));
      now.score += if_positive(excess(now.glucose), V{}, double(Minutes) * score(now.glucose));

      const V taken = simd::splat<V>(step + 1.0);
      if constexpr (!is_shared)
        if (rows[0].trace) record<Minutes>(before, now.state, clock, simd::at_least(steps, taken));
      if (step + 1 >= fewest) result.take(now, 0.5 - simd::abs(steps - taken));
    }
  }
};

template <class V, class P>
OPTANT_INLINE void live_lanes(const Patient<P>& patient, std::span<Row> rows, Timing timing, const Digestion* shared) {
  const int size = static_cast<int>(rows.size());
  const auto gather = [&](auto field) OPTANT_KERNEL {
    V lanes{};
    for (int lane = 0; lane < size; ++lane) lanes[lane] = field(rows[lane]);
    return lanes;
  };
  Progress<V> start{};
  for (int k = 0; k < state_size; ++k) start.state[k] = gather([&](const Row& row) { return row.state[k]; });
  start.state[to_eat] += gather([](const Row& row) { return row.grams; });
  start.glucose = blood_glucose(patient, start.state);
  start.capacity = simd::splat<V>(-1e300);

  const V dose = gather([](const Row& row) { return row.dose; });
  V minutes = gather([](const Row& row) { return row.state[failed] != 0 ? 0 : row.minutes; });
  const V dose_end = simd::min(minutes, simd::splat<V>(double(timing.delay + timing.duration)));
  const V dose_start = simd::max(dose_end - double(timing.duration), V{});
  // Without a minute in which to run, the dose goes in at once.
  start.state[S1] += if_positive(minutes, V{}, pmol_per_unit * dose / patient.BW);
  const Stretch<V, P> stretch{patient,
                              shared,
                              rows,
                              gather([](const Row& row) { return row.sensitivity; }),
                              dose / simd::max(dose_end - dose_start, simd::splat<V>(1.0)),
                              dose_start,
                              dose_end};

  // Short steps cover the dose, and long steps the rest. Lanes where those were not stable start again without them.
  V long_steps = simd::to_double(simd::to_whole((minutes - dose_end) / double(long_step)));
  Progress<V> result = start;
#pragma GCC unroll 1
  while (true) {
    const V short_steps = minutes - double(long_step) * long_steps;
    stretch.template walk<1>(result, V{}, short_steps);
    stretch.template walk<long_step>(result, short_steps, long_steps);
    long_steps = if_positive(result.capacity - patient.long_capacity, long_steps, V{});
    if (largest(long_steps) == 0) break;
    minutes = if_positive(long_steps, minutes, V{});
    result.take(start, long_steps);
    for (int lane = 0; lane < size; ++lane)
      if (rows[lane].trace) std::fill_n(rows[lane].trace, static_cast<int>(minutes[lane]), NAN);
    long_steps = V{};
  }

  for (int lane = 0; lane < size; ++lane) {
    Row& row = rows[lane];
    row.glucose = result.glucose[lane];
    row.score = result.score[lane];
    if (!is_safe(row.glucose)) row.state[failed] = 1;
    if (row.state[failed] != 0) continue;
    for (int k = 0; k < state_size; ++k) row.state[k] = result.state[k][lane];
  }
}

// Each row's patient in its lane. Spare lanes repeat the last.
template <class V>
OPTANT_INLINE void gather_patients(std::span<const Row> rows, Patient<V>& patients) {
  constexpr std::size_t width = simd::width_of<V>, fields = sizeof(Patient<double>) / sizeof(double);
  static_assert(sizeof(Patient<V>) == fields * sizeof(V));
  for (std::size_t lane = 0; lane < width; ++lane) {
    const auto* from = reinterpret_cast<const char*>(rows[std::min(lane, rows.size() - 1)].patient);
    for (std::size_t field = 0; field < fields; ++field)
      std::memcpy(reinterpret_cast<char*>(&patients) + (field * width + lane) * sizeof(double),
                  from + field * sizeof(double), sizeof(double));
  }
}

template <bool Shared>
void live_all(std::span<Row> rows, Timing timing, const Digestion* shared) {
  simd::dispatch([&]<int W>() OPTANT_KERNEL {
    using V = simd::Doubles<W>;
    for (std::size_t first = 0; first < rows.size(); first += W) {
      const std::span<Row> some = rows.subspan(first, std::min<std::size_t>(W, rows.size() - first));
      // A local copy, so that the compiler knows that no store changes it.
      Patient<std::conditional_t<Shared, double, V>> patient;
      if constexpr (Shared) {
        patient = *some[0].patient;
      } else {
        gather_patients(some, patient);
      }
      live_lanes<V>(patient, some, timing, shared);
    }
  });
}

}  // namespace

void Digestion::follow(const Patient<double>& patient, const State<double>& served, int length) {
  start = end = served;
  minutes = length;
  course.assign(1, appearance(patient, end));
  for (int minute = 0; minute < length; ++minute) {
    digest(patient, end);
    course.push_back(appearance(patient, end));
  }
}

void live(std::span<Row> rows, Timing timing, const Digestion* shared) {
  shared ? live_all<true>(rows, timing, shared) : live_all<false>(rows, timing, nullptr);
}

void replay(const Patient<double>& patient, State<double> state, std::span<const double> grams,
            std::span<const double> insulin, double* glucose) {
  const auto step = [&]<int Minutes>(State<double>& x, std::size_t minute) {
    x[to_eat] += grams[minute];
    const Appearance<double> start = appearance(patient, x);
    for (int k = 0; k < Minutes; ++k) digest(patient, x);
    return metabolise<Minutes>(patient, x, start, appearance(patient, x), insulin[minute], 1.0);
  };
  const auto is_steady = [&](std::size_t minute) {
    for (std::size_t next = minute + 1; next < minute + long_step; ++next)
      if (next >= grams.size() || grams[next] != 0 || insulin[next] != insulin[minute]) return false;
    return true;
  };
  glucose[0] = blood_glucose(patient, state);
  for (std::size_t minute = 0; minute < grams.size() && is_safe(glucose[minute]);) {
    State<double> next = state;
    if (is_steady(minute) && step.operator()<long_step>(next, minute) <= patient.long_capacity) {
      for (int k = 1; k < long_step; ++k)
        glucose[++minute] = glucose_between(patient, state, next, long_step, double(k) / long_step);
      state = next;
    } else {
      step.operator()<1>(state, minute);
    }
    glucose[++minute] = blood_glucose(patient, state);
  }
}

}  // namespace optant::glucose
