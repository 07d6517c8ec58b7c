// Living from one meal to the next, many bodies side by side.
#pragma once

#include <span>
#include <vector>

#include "optant/glucose/scheme.hpp"

namespace optant::glucose {

// When a dose runs, in minutes after its meal starts.
struct Timing {
  int delay;
  int duration;
};

// One body and its next stretch.
struct Row {
  State<double> state;
  const Patient<double>* patient;
  double grams, minutes, dose, sensitivity;
  double* trace;   // if not null, takes the glucose at the end of each minute before any failure
  double glucose;  // at the end, or at the failure
  double score;    // summed over the minutes
};

// A stretch of one gut, minute by minute, for all the bodies that share a patient and meals.
struct Digestion {
  State<double> start{}, end{};
  int minutes = -1;
  std::vector<Appearance<double>> course;

  void follow(const Patient<double>& patient, const State<double>& served, int length);
};

// Moves each row to the end of its stretch. A row's result does not depend on its neighbours, nor on whether its gut is
// `shared`, in which case its own gut states are left alone and it has no trace.
void live(std::span<Row> rows, Timing timing, const Digestion* shared = nullptr);

// Glucose at minutes 0 to n, from each of n minutes' inputs. The part after a failure is left as it is.
void replay(const Patient<double>& patient, State<double> state, std::span<const double> grams,
            std::span<const double> insulin, double* glucose);

}  // namespace optant::glucose
