#include "optant/beliefs/quantiles.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

#include "optant/beliefs/beta.hpp"
#include "optant/beliefs/gamma_draw.hpp"

namespace optant::beliefs {
namespace {

// Beyond this shape the starting values are within 1e-4 standard deviations, and the series grow long.
constexpr double nearly_normal = 1e5;
constexpr int most_terms = 10'000;

struct Above {
  double log_chance;
  double hazard;  // the density over that chance
  double slope;   // of the log density
};

// From the chance above the point or, if not `upper`, below it, as a multiple of the density.
Above above(double log_density, double slope, double multiple, bool upper) {
  if (upper) return {log_density + std::log(multiple), 1 / multiple, slope};
  const double density = std::exp(log_density), chance = std::max(1 - density * multiple, 1e-16);
  return {std::log(chance), density / chance, slope};
}

// Halley's method on the log of the chance above x. Steps at most double, and stay within what is known.
template <class At>
double solve(double x, double width, double log_chance, At at) {
  double low = -std::numeric_limits<double>::infinity(), high = -low;
  for (int round = 0; round < 200; ++round, width *= 2) {
    const Above here = at(x);
    const double excess = here.log_chance - log_chance;
    const double step =
        excess / std::max({here.hazard + excess * (here.hazard + here.slope) / 2, here.hazard / 2, 1e-300});
    if (std::abs(excess) < 1e-3 && std::abs(step) < 1e-3 * width) return x + step;
    (excess > 0 ? low : high) = x;
    x += std::clamp(step, -width, width);
    if (!(low < x && x < high)) x = (low + high) / 2;
    if (!(low < x && x < high)) break;
  }
  return x;
}

// 1 / (b0 + a1 / (b1 + a2 / (b2 + ...))), where term(k) gives (ak, bk). Its convergents are kept with a denominator
// of 1.
template <class Term>
double continued_fraction(double b0, Term term) {
  double value = 1 / b0, over = 0, under = value;
  for (int k = 1; k < most_terms; ++k) {
    const auto [a, b] = term(static_cast<double>(k));
    const double scale = 1 / (b + a * under), next = (b * value + a * over) * scale;
    over = value * scale;
    under = scale;
    if (std::abs(next - std::exchange(value, next)) <= 1e-11 * std::abs(next)) break;
  }
  return value;
}

// I_p(a, b) over p^a (1 - p)^b / B(a, b), for p up to about the mean: the even part of DLMF 8.17.22.
double beta_multiple(double a, double b, double p, double miss) {
  const double lead = a * miss - b * p + 1;
  return continued_fraction(a * lead / (a + 1), [&](double m) {
    const double before = 1 / (a + 2 * m - 1), shared = m * (b - m) * p * before;
    return std::pair((a + (m - 1)) * (a + b + (m - 1)) * p * before * shared,
                     m + shared + (a + m) * (lead + m * (1 + miss)) / (a + 2 * m + 1));
  });
}

// Of sign times the logarithm of a gamma variable.
double gamma_quantile(double shape, Rarity rarity, double sign) {
  // Wilson and Hilferty: the cube root is nearly normal.
  const double ninth = 1 / (9 * shape), shift = sign * rarity.z * std::sqrt(ninth) - ninth, log_shape = std::log(shape);
  const double start = sign * (log_shape + 3 * std::log1p(std::max(shift, -0.9)));
  if (shape > nearly_normal) return start;
  const double log_peak = log_gamma_peak(shape);
  return solve(start, 1 / std::sqrt(std::max(shape, 1.0)), rarity.log, [&](double x) {
    const double g = std::exp(std::min(sign * x, 50.0));
    const double log_density = log_peak + shape * (sign * x - log_shape) + (shape - g), slope = sign * (shape - g);
    if (g > shape + 1) {
      const auto term = [&](double k) { return std::pair(k * (shape - k), g - shape + 2 * k + 1); };
      return above(log_density, slope, continued_fraction(g - shape + 1, term), sign > 0);
    }
    double term = 1 / shape, sum = term;
    for (int k = 1; k < most_terms && term > 1e-16 * sum; ++k) sum += term *= g / (shape + k);
    return above(log_density, slope, sum, sign < 0);
  });
}

}  // namespace

Rarity Rarity::of(double chance) {
  const double log = std::log(chance);
  if (chance >= 0.5) return {log, 0};
  const double start = std::sqrt(std::max(-2 * log - std::log(-4 * std::numbers::pi * log), 0.0));
  return {log, solve(start, 1, log, [](double z) {
            const double tail = std::erfc(z / std::numbers::sqrt2) / 2;
            return Above{std::log(tail), std::exp(-z * z / 2 - simd::log_root_two_pi) / tail, -z};
          })};
}

double beta_log_odds_quantile(double alpha, double beta, Rarity rarity) {
  // Cornish and Fisher's expansion, from the first three cumulants.
  const double over = 1 / std::max(alpha - 0.5, 0.5), under = 1 / std::max(beta - 0.5, 0.5);
  const double width = std::sqrt(over + under), z = rarity.z;
  const double start = std::log(under / over) + width * z + (under - over) * (z * z - 1) / 6;
  if (std::min(alpha, beta) > nearly_normal) return start;
  const Beta<double>::Density density({alpha, beta});
  return solve(start, width, rarity.log, [&](double x) {
    const auto point = density.point(x);
    const Height height = density.at(point);
    const bool upper = point.hit * (beta + 1) > point.miss * (alpha + 1);
    const double multiple =
        upper ? beta_multiple(beta, alpha, point.miss, point.hit) : beta_multiple(alpha, beta, point.hit, point.miss);
    return above(height.log, height.slope, multiple, upper);
  });
}

double gamma_log_quantile(double shape, Rarity rarity) { return gamma_quantile(shape, rarity, 1); }

double inverse_gamma_log_quantile(double shape, Rarity rarity) { return gamma_quantile(shape, rarity, -1); }

// s^2 is the odds of a Beta(1/2, shape) variable.
double student_quantile(double shape, Rarity rarity) {
  if (rarity.z == 0) return 0;
  const double z = rarity.z, freedom = 2 * shape;
  if (shape > nearly_normal) return z * (1 + (z * z + 1) / (4 * freedom)) / std::sqrt(freedom);
  return std::exp(beta_log_odds_quantile(0.5, shape, {rarity.log + std::numbers::ln2, z / 2}) / 2);
}

}  // namespace optant::beliefs
