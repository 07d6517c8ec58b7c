// Patients with their devices, and whole episodes of dosing rules.
#pragma once

#include <algorithm>
#include <cstdint>

#include "optant/glucose/stretch.hpp"
#include "optant/support/team.hpp"

namespace optant::glucose {

struct Simulator {
  std::vector<Patient<double>> patients;
  double increment, max_dose;
  Timing timing;
  double lowest_reading, highest_reading;

  double deliver(double dose) const {
    return std::min(increment > 0 ? increment * std::nearbyint(dose / increment) : dose, max_dose);
  }
  double read(double glucose, double noise) const {
    return std::min(std::max(glucose + noise, lowest_reading), highest_reading);
  }
};

// A rule's terms for one meal of the day.
struct Terms {
  double fixed, ratio, slope, target;

  double dose(double counted, double reading) const {
    return std::max(0.0, fixed + counted / ratio + slope * std::max(reading - target, 0.0));
  }
};

// Values by replication and meal. A step of 0 repeats them along that axis.
template <class T>
struct Grid {
  const T* values;
  std::size_t replication_step, meal_step;

  T operator()(std::size_t replication, std::size_t meal = 0) const {
    return values[replication * replication_step + meal * meal_step];
  }
};

struct Episodes {
  std::size_t rules, slots, replications, meals;
  const Terms* terms;           // rules by slots
  const State<double>* states;  // one a replication
  Grid<std::int64_t> patient, minutes, slot;
  Grid<double> grams, counted, sensitivity, noise;
};

// Rules by replications, and for the record, which may be null, by meals.
struct Outcomes {
  double *score, *failed;
  double *readings, *doses, *scores, *failures;
};

void run(const Simulator& simulator, const Episodes& episodes, const Outcomes& outcomes, Team& team);

}  // namespace optant::glucose
