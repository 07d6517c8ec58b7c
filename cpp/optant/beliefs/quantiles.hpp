// Upper quantiles of the distributions behind the conjugate beliefs.
#pragma once

namespace optant::beliefs {

// The chance that is left above a quantile, at most 1/2.
struct Rarity {
  double log;  // of the chance
  double z;    // the standard normal's quantile

  static Rarity of(double chance);
  bool operator==(const Rarity&) const = default;
};

// Logarithms, since with small shapes the quantiles themselves leave the range of a double.
double beta_log_odds_quantile(double alpha, double beta, Rarity rarity);
double gamma_log_quantile(double shape, Rarity rarity);
double inverse_gamma_log_quantile(double shape, Rarity rarity);

// Of the density that is proportional to (1 + s^2)^-(shape + 1/2).
double student_quantile(double shape, Rarity rarity);

}  // namespace optant::beliefs
