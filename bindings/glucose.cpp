#include <limits>

#include "bindings.hpp"
#include "optant/glucose/score.hpp"
#include "optant/glucose/sensor.hpp"
#include "optant/glucose/simulator.hpp"

namespace optant::bindings {
namespace {

using namespace glucose;
using Numbers = Array<double>;
using Integers = Array<std::int64_t>;
using Shape = std::vector<py::ssize_t>;

constexpr double huge = std::numeric_limits<double>::max();
constexpr double longest_stretch = 1e7;

template <class T>
void require_within(const Array<T>& values, double low, double high, const char* message) {
  require(std::ranges::all_of(view(values), [&](T value) { return value >= low && value <= high; }), message);
}

template <class T>
Grid<T> by_row(const Array<T>& values, std::size_t rows) {
  const std::size_t size = values.size();
  require(size == 1 || size == rows, "an input needs one value, or one a row");
  return {values.data(), size != 1, 0};
}

template <class T>
Grid<T> by_meal(const Array<T>& values, py::ssize_t replications, py::ssize_t meals) {
  const py::ssize_t height = values.ndim() == 2 ? values.shape(0) : 1;
  const py::ssize_t width = values.ndim() > 0 ? values.shape(values.ndim() - 1) : 1;
  require(values.ndim() <= 2 && (height == 1 || height == replications) && (width == 1 || width == meals),
          "an input must broadcast to (replications, meals)");
  return {values.data(), static_cast<std::size_t>(height == 1 ? 0 : width), width != 1};
}

const State<double>* states_of(const Numbers& states) {
  require(states.ndim() == 2 && states.shape(1) == state_size, "states must be (rows, STATE_SIZE)");
  return reinterpret_cast<const State<double>*>(states.data());
}

void check_inputs(const Simulator& simulator, const Integers& patient, const Numbers& grams, const Integers& minutes,
                  const Numbers& sensitivity) {
  require_within(patient, 0, simulator.patients.size() - 1.0, "there is no such patient");
  require_within(grams, 0, huge, "a meal must be finite and not negative");
  require_within(minutes, 0, longest_stretch, "the time between meals must be from 0 to ten million minutes");
  require_within(sensitivity, 0, huge, "a sensitivity must be finite and not negative");
}

double* add_array(const py::dict& result, const char* name, const Shape& shape) {
  Numbers array(shape);
  result[name] = array;
  return array.mutable_data();
}

Simulator make_simulator(const Numbers& parameters, const Numbers& basal, bool legacy, double increment,
                         double max_dose, int delay, int duration, double lowest_reading, double highest_reading) {
  static_assert(sizeof(Parameters<double>) == parameter_names.size() * sizeof(double));
  require(parameters.ndim() == 2 && parameters.shape(1) == std::ssize(parameter_names),
          "parameters must be (patients, len(PARAMETERS))");
  require_within(parameters, -huge, huge, "a patient's parameters must be finite");
  require_within(basal, 0, huge, "a basal rate must be finite and not negative");
  require(delay >= 0 && duration > 0 && double(delay) + duration <= longest_stretch,
          "a dose needs a delay of 0 minutes or more and a duration of 1 or more");
  Simulator simulator{{}, increment, max_dose, {delay, duration}, lowest_reading, highest_reading};
  const Grid<double> rate = by_row(basal, parameters.shape(0));
  for (py::ssize_t i = 0; i < parameters.shape(0); ++i)
    simulator.patients.push_back(make_patient(simd::load<Parameters<double>>(parameters.data(i)), rate(i), legacy));
  return simulator;
}

py::dict advance(const Simulator& simulator, const Numbers& states, const Integers& patient, const Numbers& grams,
                 const Integers& minutes, const Numbers& dose, const Numbers& sensitivity, const Numbers& noise,
                 bool trace, int threads) {
  const State<double>* starts = states_of(states);
  check_inputs(simulator, patient, grams, minutes, sensitivity);
  require_within(dose, 0, huge, "a dose must be finite and not negative");
  const py::ssize_t count = states.shape(0);
  const auto patient_of = by_row(patient, count), minutes_of = by_row(minutes, count);
  const auto grams_of = by_row(grams, count), dose_of = by_row(dose, count);
  const auto sensitivity_of = by_row(sensitivity, count), noise_of = by_row(noise, count);

  const py::dict result;
  auto* ends = reinterpret_cast<State<double>*>(add_array(result, "states", {count, state_size}));
  double *levels = add_array(result, "glucose", {count}), *readings = add_array(result, "reading", {count});
  double *scores = add_array(result, "score", {count}), *failures = add_array(result, "failed", {count});
  double* delivered = add_array(result, "delivered", {count});
  const py::ssize_t width = trace && count > 0 ? std::ranges::max(view(minutes)) : 0;
  double* traces = trace ? add_array(result, "trace", {count, width}) : nullptr;

  run_released(threads, py::none(), [&](Team& team) {
    constexpr py::ssize_t block_size = simd::max_width;
    team.for_each((count + block_size - 1) / block_size, [&](std::size_t block, int) {
      const py::ssize_t first = block * block_size, size = std::min(block_size, count - first);
      std::array<Row, block_size> rows{};
      for (py::ssize_t i = first; i < first + size; ++i) {
        Row& row = rows[i - first];
        row.state = starts[i];
        row.patient = &simulator.patients[patient_of(i)];
        row.grams = grams_of(i);
        row.minutes = static_cast<double>(minutes_of(i));
        row.dose = delivered[i] = simulator.deliver(dose_of(i));
        row.sensitivity = sensitivity_of(i);
        if (trace) std::fill_n(row.trace = traces + i * width, width, NAN);
      }
      live(std::span(rows).first(size), simulator.timing);
      for (py::ssize_t i = first; i < first + size; ++i) {
        const Row& row = rows[i - first];
        ends[i] = row.state;
        levels[i] = row.glucose;
        readings[i] = simulator.read(row.glucose, noise_of(i));
        scores[i] = row.score;
        failures[i] = row.state[failed];
      }
    });
  });
  return result;
}

py::dict run_rules(const Simulator& simulator, const Numbers& rules, const Numbers& states, const Integers& patient,
                   const Numbers& grams, const Integers& minutes, const Numbers& counted, const Integers& slot,
                   const Numbers& sensitivity, const Numbers& noise, bool record, int threads) {
  require(rules.ndim() == 3 && rules.shape(2) == 4, "rules must be (rules, slots, 4)");
  require_within(rules, -HUGE_VAL, HUGE_VAL, "a rule must not hold NaN");
  require_within(slot, -1, rules.shape(1) - 1.0, "a meal's slot must be -1 or one of the rules' slots");
  require_within(counted, 0, huge, "a counted meal must be finite and not negative");
  check_inputs(simulator, patient, grams, minutes, sensitivity);
  const State<double>* starts = states_of(states);
  const py::ssize_t count = rules.shape(0), replications = states.shape(0);
  py::ssize_t meals = 1;
  for (const py::array& input : std::initializer_list<py::array>{grams, minutes, counted, slot, sensitivity, noise})
    if (input.ndim() > 0 && input.shape(input.ndim() - 1) != 1) meals = input.shape(input.ndim() - 1);
  const auto grid = [&](const auto& values) { return by_meal(values, replications, meals); };
  const Episodes episodes{.rules = static_cast<std::size_t>(count),
                          .slots = static_cast<std::size_t>(rules.shape(1)),
                          .replications = static_cast<std::size_t>(replications),
                          .meals = static_cast<std::size_t>(meals),
                          .terms = reinterpret_cast<const Terms*>(rules.data()),
                          .states = starts,
                          .patient = by_row(patient, replications),
                          .minutes = grid(minutes),
                          .slot = grid(slot),
                          .grams = grid(grams),
                          .counted = grid(counted),
                          .sensitivity = grid(sensitivity),
                          .noise = grid(noise)};

  const py::dict result;
  const auto total = [&](const char* name) { return add_array(result, name, {count, replications}); };
  const auto each = [&](const char* name) {
    return record ? add_array(result, name, {count, replications, meals}) : nullptr;
  };
  const Outcomes outcomes{total("score"), total("failed"), each("readings"),
                          each("doses"),  each("scores"),  each("failures")};
  run_released(threads, py::none(), [&](Team& team) { run(simulator, episodes, outcomes, team); });
  return result;
}

Numbers replay_inputs(const Simulator& simulator, const Numbers& state, const Numbers& grams, const Numbers& insulin,
                      std::size_t patient) {
  require(patient < simulator.patients.size(), "there is no such patient");
  require(state.size() == state_size, "the state must have STATE_SIZE values");
  require(grams.size() == insulin.size(), "grams and insulin must cover the same minutes");
  require_within(grams, 0, huge, "a meal must be finite and not negative");
  require_within(insulin, 0, huge, "insulin must be finite and not negative");
  State<double> start;
  std::ranges::copy(view(state), start.begin());
  Numbers levels(grams.size() + 1);
  std::fill_n(levels.mutable_data(), levels.size(), NAN);
  replay(simulator.patients[patient], start, view(grams), view(insulin), levels.mutable_data());
  return levels;
}

Numbers shaped_like(const py::array& array) { return Numbers(Shape(array.shape(), array.shape() + array.ndim())); }

Numbers keyed_noise(const Sensor& sensor, random::Key key, const Integers& replications, const Integers& minutes,
                    int threads) {
  require(replications.size() == minutes.size(), "replications and minutes must have one shape");
  require_within(minutes, 0, 1e11, "a minute must be from 0 to 1e11");
  Numbers noise = shaped_like(minutes);
  double* out = noise.mutable_data();
  const auto who = view(replications), when = view(minutes);
  run_released(threads, py::none(), [&](Team& team) {
    constexpr std::size_t block_size = 1024;
    team.for_each((when.size() + block_size - 1) / block_size, [&](std::size_t block, int) {
      const std::size_t first = block * block_size, size = std::min(block_size, when.size() - first);
      sensor.noise(key, who.subspan(first, size), when.subspan(first, size), out + first);
    });
  });
  return noise;
}

Numbers given_noise(const Sensor& sensor, const Numbers& normals, const Integers& minutes) {
  require_within(minutes, 0, 1e11, "a minute must be from 0 to 1e11");
  Numbers noise = shaped_like(minutes);
  std::ranges::transform(view(minutes), noise.mutable_data(),
                         [&](std::int64_t minute) { return sensor.noise_from(view(normals), minute); });
  return noise;
}

Numbers scores_of(const Numbers& levels) {
  Numbers scores = shaped_like(levels);
  std::ranges::transform(view(levels), scores.mutable_data(),
                         [](double level) { return std::isnan(level) ? level : score(level); });
  return scores;
}

}  // namespace

void register_glucose(py::module_ module) {
  using namespace py::literals;
  py::list names;
  for (const char* name : parameter_names) names.append(name);
  module.attr("PARAMETERS") = py::tuple(names);
  module.attr("STATE_SIZE") = static_cast<int>(state_size);
  module.def("score", scores_of);

  py::class_<Sensor>(module, "Sensor")
      .def(py::init([](double pacf, double gamma, double lambda, double delta, double xi, int period) {
             require(std::abs(pacf) <= 0.999 && delta > 0 && period > 0,
                     "a sensor needs a PACF within 0.999 of 0, and a positive delta and period");
             return Sensor{pacf, gamma, lambda, delta, xi, period};
           }),
           "pacf"_a, "gamma"_a, "lambda_"_a, "delta"_a, "xi"_a, "period"_a)
      .def("noise", keyed_noise, "key"_a, "replications"_a, "minutes"_a, "threads"_a = 1)
      .def("noise_from", given_noise, "normals"_a, "minutes"_a);

  py::class_<Simulator>(module, "Simulator")
      .def(py::init(&make_simulator), "parameters"_a, "basal"_a, py::kw_only(), "legacy"_a = false, "increment"_a = 0.0,
           "max_dose"_a = HUGE_VAL, "delay"_a = 3, "duration"_a = 3, "lowest_reading"_a = 39.0,
           "highest_reading"_a = 600.0)
      .def("advance", advance, "states"_a, py::kw_only(), "patient"_a, "grams"_a, "minutes"_a, "dose"_a,
           "sensitivity"_a, "noise"_a, "trace"_a = false, "threads"_a = 1)
      .def("run", run_rules, "rules"_a, "states"_a, py::kw_only(), "patient"_a, "grams"_a, "minutes"_a, "counted"_a,
           "slot"_a, "sensitivity"_a, "noise"_a, "record"_a = false, "threads"_a = 1)
      .def("replay", replay_inputs, "state"_a, "grams"_a, "insulin"_a, "patient"_a = 0);
}

}  // namespace optant::bindings
