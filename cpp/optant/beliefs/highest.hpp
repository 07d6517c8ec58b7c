// The chance that each of some independent beliefs gives the highest draw: the integral of f_i prod_{j != i} F_j.
//
// One sweep up a grid integrates the densities f into the F, and these into the chances, by the trapezoid rule with
// its correction for slopes. A chance above 1e-6 is right to 1% of itself, and a smaller one to 1e-8.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "optant/beliefs/density.hpp"

namespace optant::beliefs {

template <class Density>
class Highest {
 public:
  // Every belief can give the highest draw, so none gets less than this.
  static constexpr double least_chance = 1e-12;

  void chances(std::span<const Density> densities, double* out) {
    enter(densities);
    if (entrants_.size() > 1) sweep();
    double total = 0;
    for (const Entrant& entrant : entrants_) total += entrant.chance.sum;
    std::fill_n(out, densities.size(), least_chance);
    for (const Entrant& entrant : entrants_) {
      out[entrant.position] = total > 0 ? std::max(entrant.chance.sum / total, least_chance) : 1.0 / entrants_.size();
    }
  }

 private:
  static constexpr double log_negligible = -21;
  static constexpr double infinity = std::numeric_limits<double>::infinity();

  struct Integral {
    double sum = 0, value = 0, derivative = 0;

    void extend(double step, double next, double next_derivative) {
      const double trapezoid = 0.5 * step * (value + next);
      sum += std::max(trapezoid + step * step * (1.0 / 12) * (derivative - next_derivative), 0.25 * trapezoid);
      value = next;
      derivative = next_derivative;
    }
  };

  struct Entrant {
    Density density;
    std::size_t position;
    double low, high;  // the density is negligible beyond these
    double slope = 0, hazard = 0;
    Integral below = {}, chance = {};
  };

  static double end_of(const Density& density, double direction) {
    double reach = 6.5 * density.width;
    while (density.at(Density::point(density.centre + direction * reach)).log + std::log(reach / 6) > log_negligible &&
           reach < 1e250) {
      reach *= 1.4;
    }
    return density.centre + direction * reach;
  }

  // No highest draw lies below the floor, so beliefs that end there need no work.
  void enter(std::span<const Density> densities) {
    entrants_.clear();
    floor_ = -infinity;
    for (std::size_t at = 0; at < densities.size(); ++at) {
      const double high = end_of(densities[at], 1);
      if (high < floor_) continue;
      entrants_.push_back({densities[at], at, end_of(densities[at], -1), high});
      floor_ = std::max(floor_, entrants_.back().low);
    }
    std::erase_if(entrants_, [&](const Entrant& entrant) { return entrant.high < floor_; });
  }

  void sweep() {
    double x = infinity;
    for (const Entrant& entrant : entrants_) x = std::min(x, entrant.low);
    // The highest of many draws is known more sharply than any of them.
    const double fineness = 1 / (1 + std::log(entrants_.size()) / 8);
    for (double step = 0; x < infinity;) {
      const double next = std::max(x + advance(x, step) * fineness, x + 4e-16 * std::abs(x));
      step = next - x;
      x = next;
    }
  }

  // Extends the integrals by `step`, to x. Returns the next step, which is infinite at the end.
  double advance(double x, double step) {
    const auto point = Density::point(x);
    double next = infinity, all_below = 1, hazards = 0, steepest = 0;
    for (Entrant& entrant : entrants_) {
      const double stride = 0.4 * entrant.density.width + 0.2 * std::abs(x - entrant.density.centre);
      double density = 0;
      entrant.slope = 0;
      if (x < entrant.low) {
        next = std::min(next, entrant.low - x + 0.4 * entrant.density.width);
      } else if (x <= entrant.high) {
        const Height height = entrant.density.at(point);
        density = std::exp(height.log);
        entrant.slope = height.slope;
        next = std::min(next, stride);
        if (density * stride > 1e-10) steepest = std::max(steepest, std::abs(height.slope));
      }
      entrant.below.extend(step, density, density * entrant.slope);
      entrant.hazard = density > 0 && entrant.below.sum > 0 ? density / entrant.below.sum : 0;
      all_below *= entrant.below.sum;
      hazards += entrant.hazard;
    }
    next = std::min(next, 1.4 / steepest);
    if (x < floor_) return next;
    for (Entrant& entrant : entrants_) {
      const double winning = all_below * entrant.hazard;
      entrant.chance.extend(step, winning, winning * (entrant.slope + hazards - entrant.hazard));
    }
    return next;
  }

  std::vector<Entrant> entrants_;
  double floor_ = 0;
};

}  // namespace optant::beliefs
