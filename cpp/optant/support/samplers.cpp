#include "optant/support/samplers.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "optant/support/gamma.hpp"

namespace optant::random {
namespace {

// Below this mean, counts come by inversion: one uniform, so a larger mean never gives a smaller draw.
constexpr double inversion_limit = 128;

// Calls emit(position, value) with transform(bits) for every draw, in lanes across replications.
template <class Transform, class Emit>
void for_each_in_lanes(const Draws& draws, Transform transform, Emit emit) {
  simd::dispatch([&, draws]<int W>() OPTANT_KERNEL {
    using U = simd::Words<W>;
    constexpr std::size_t batch = 64;
    const std::size_t distinct = draws.distinct();
    for (std::size_t start = 0; start < distinct; start += batch) {
      const std::size_t rows = std::min(batch, distinct - start);
      for (std::size_t index = 0; index < draws.width; ++index) {
        double values[batch];
        for (std::size_t row = 0; row < rows; row += W) {
          const Counter<U> counter{simd::lane_indices<W>() + (draws.first + start + row), simd::splat<U>(draws.step),
                                   simd::splat<U>(index), U{}};
          simd::store(values + row, transform(philox(draws.key, counter)));
        }
        for (std::size_t copy = start; copy < draws.rows; copy += distinct) {
          const std::size_t left = std::min(rows, draws.rows - copy);
          for (std::size_t row = 0; row < left; ++row) emit((copy + row) * draws.width + index, values[row]);
        }
      }
    }
  });
}

constexpr auto to_uniform = [](const auto& bits) OPTANT_KERNEL { return uniform(bits.first); };

// As many random numbers as one draw turns out to need.
class Stream {
 public:
  Stream(Key key, Counter<std::uint64_t> counter) : key_(key), counter_(counter) {}

  Pair<std::uint64_t> bits() {
    const auto result = philox(key_, counter_);
    ++counter_.attempt;
    return result;
  }
  double uniform() { return random::uniform(bits().first); }
  double normal() { return normal_pair(bits()).first; }

 private:
  Key key_;
  Counter<std::uint64_t> counter_;
};

template <class Out, class Sample>
void fill_from_streams(const Draws& draws, Out* out, Sample sample) {
  for (std::size_t row = 0, at = 0; row < draws.rows; ++row) {
    for (std::size_t index = 0; index < draws.width; ++index, ++at) {
      Stream stream(draws.key, {draws.first + row % draws.distinct(), draws.step, index, 0});
      out[at] = static_cast<Out>(sample(stream, at));
    }
  }
}

double gamma(Stream& stream, double shape) {
  return shape >= 1 ? large_gamma(stream, shape) : std::exp(log_gamma_draw(stream, shape));
}

double beta(Stream& stream, double a, double b) {
  if (a >= 1 && b >= 1) {
    const double x = large_gamma(stream, a);
    return x / (x + large_gamma(stream, b));
  }
  const double log_x = log_gamma_draw(stream, a);
  return 1 / (1 + std::exp(log_gamma_draw(stream, b) - log_x));
}

// The first count whose cumulative chance reaches u, where ratio(k) = P(k + 1) / P(k).
template <class Ratio>
double invert(double u, double chance_of_zero, Ratio ratio) {
  double count = 0;
  for (double chance = chance_of_zero; u > chance; ++count) {
    u -= chance;
    chance *= ratio(count);
    if (chance < 1e-18 * u && ratio(count) < 1) break;  // only rounding is left in u
  }
  return count;
}

// Large counts split at an order statistic, which is a beta draw (Devroye 1986, chapter X).
double binomial(Stream& stream, double trials, double chance) {
  if (chance > 0.5) return trials - binomial(stream, trials, 1 - chance);
  if (trials * chance < inversion_limit) {
    const double odds = chance / (1 - chance);
    return invert(stream.uniform(), std::exp(trials * std::log1p(-chance)),
                  [&](double k) { return odds * (trials - k) / (k + 1); });
  }
  const double rank = std::floor(trials * chance);
  const double pivot = beta(stream, rank, trials + 1 - rank);
  if (pivot > chance) return binomial(stream, rank - 1, chance / pivot);
  return rank + binomial(stream, trials - rank, (chance - pivot) / (1 - pivot));
}

// Large counts split at an arrival time, which is a gamma draw.
double poisson(Stream& stream, double mean) {
  if (mean < inversion_limit) {
    return invert(stream.uniform(), std::exp(-mean), [&](double k) { return mean / (k + 1); });
  }
  const double rank = std::floor(mean);
  const double arrival = large_gamma(stream, rank);
  return arrival > mean ? binomial(stream, rank - 1, mean / arrival) : rank + poisson(stream, mean - arrival);
}

}  // namespace

void fill_uniform(const Draws& draws, double* out) {
  for_each_in_lanes(draws, to_uniform, [out](std::size_t at, double value) { out[at] = value; });
}

void fill_normal(const Draws& draws, double* out) {
  for_each_in_lanes(
      draws, [](const auto& bits) OPTANT_KERNEL { return normal_pair(bits).first; },
      [out](std::size_t at, double value) { out[at] = value; });
}

void fill_gamma(const Draws& draws, const double* shape, double* out) {
  fill_from_streams(draws, out, [&](Stream& stream, std::size_t at) { return gamma(stream, shape[at]); });
}

void fill_beta(const Draws& draws, const double* a, const double* b, double* out) {
  fill_from_streams(draws, out, [&](Stream& stream, std::size_t at) { return beta(stream, a[at], b[at]); });
}

void fill_poisson(const Draws& draws, const double* mean, std::int64_t* out) {
  fill_from_streams(draws, out, [&](Stream& stream, std::size_t at) { return poisson(stream, mean[at]); });
}

void fill_binomial(const Draws& draws, const double* trials, const double* chance, std::int64_t* out) {
  fill_from_streams(draws, out,
                    [&](Stream& stream, std::size_t at) { return binomial(stream, trials[at], chance[at]); });
}

Table::Table(std::span<const double> weights) : cumulative_(weights.size()) {
  std::partial_sum(weights.begin(), weights.end(), cumulative_.begin());
  const double total = weights.empty() ? 0 : cumulative_.back();
  if (!(total > 0) || !std::isfinite(total) || std::ranges::min(weights) < 0) {
    throw std::invalid_argument("a table needs finite, non-negative weights that are not all zero");
  }
  for (double& sum : cumulative_) sum /= total;

  // Most slices then hold one outcome, so the search below rarely takes a mispredicted step.
  guide_.resize(std::bit_ceil(std::max<std::size_t>(2048, 2 * weights.size())));
  std::uint32_t outcome = 0;
  for (std::size_t slice = 0; slice < guide_.size(); ++slice) {
    while (cumulative_[outcome] <= static_cast<double>(slice) / guide_.size()) ++outcome;
    guide_[slice] = outcome;
  }
}

void Table::fill(const Draws& draws, std::int64_t* out) const {
  const auto slices = static_cast<double>(guide_.size());
  for_each_in_lanes(draws, to_uniform,
                    [=, guide = guide_.data(), cumulative = cumulative_.data()](std::size_t at, double u) {
                      std::int64_t outcome = guide[static_cast<std::int64_t>(u * slices)];
                      while (cumulative[outcome] <= u) ++outcome;
                      out[at] = outcome;
                    });
}

}  // namespace optant::random
