// Newton's method on the sure reward, with backward induction over a band of the lattice of successes.
#include <algorithm>
#include <stdexcept>
#include <vector>

#include "optant/beliefs/gittins.hpp"

namespace optant::beliefs {
namespace {

// At the horizon the arm is left or kept for good, which loses far less than that step's weight.
constexpr double last_weight = 1e-4;
constexpr double band_error = 2e-8;
constexpr double last_step = 3e-8;
constexpr std::size_t most_per_shelf = 1 << 14;

class Lattice {
 public:
  Lattice(double mean, double weight, double discount, int horizon)
      : mean_(mean),
        weight_(weight),
        discount_(discount),
        gains_(horizon + 2 + simd::max_width),
        times_(gains_.size()) {}

  // The reward per discounted step, less `sure`, of the best way to play against `sure`. It is Newton's step, since
  // the discounted time is the slope of the gain. No way of playing beats the index, so steps never pass it.
  //
  // Below the band the arm is left. Above it, the right to leave is worth too little to matter.
  template <int W>
  OPTANT_INLINE double step(double sure, int horizon) {
    using V = simd::Doubles<W>;
    const double alpha = mean_ * weight_, discount = discount_, forever = 1 / (1 - discount);
    const V lanes = __builtin_convertvector(simd::Vector<int, W>(simd::load<simd::Vector<int, W>>(counting)), V);
    double *gains = gains_.data(), *times = times_.data();
    int high = static_cast<int>(std::clamp(std::floor(sure * (weight_ + horizon) - alpha) + 1, 0.0, horizon + 1.0));
    int low = high;
    std::fill_n(gains, high, 0.0);
    std::fill_n(times, high, 0.0);
    gains[high] = ((alpha + high) / (weight_ + horizon) - sure) * forever;
    times[high] = forever;
    double negligible = band_error / (horizon * std::pow(discount, horizon));
    for (int pulls = horizon - 1; pulls > 0; --pulls) {
      const double share = 1 / (weight_ + pulls);
      negligible *= discount;
      high = std::min(high, pulls + 1);
      low = std::max(std::min(low - 1, high), 0);
      V wins = lanes + low;
      for (int at = low; at < high; at += W, wins += W) {
        const V chance = (alpha + wins) * share, up = discount * chance, down = discount - up;
        const V gain = (chance - sure) + (down * simd::load<V>(gains + at) + up * simd::load<V>(gains + at + 1));
        const V time = 1.0 + (down * simd::load<V>(times + at) + up * simd::load<V>(times + at + 1));
        simd::store(gains + at, gain > 0.0 ? gain : V{});
        simd::store(times + at, gain > 0.0 ? time : V{});
      }
      const auto staying = [&](int at) OPTANT_KERNEL { return ((alpha + at) * share - sure) * forever; };
      if (low < high) {
        const double stay = staying(high - 1);
        high -= (stay >= 0) & (gains[high - 1] - stay < negligible);
        low += (low < high) & (gains[low] == 0);
      }
      gains[high] = staying(high);
      times[high] = forever;
      if (high == 0) return mean_ - sure;  // the arm is never left
    }
    const double up = discount * mean_, down = discount - up;
    return (mean_ - sure + down * gains[0] + up * gains[1]) / (1 + down * times[0] + up * times[1]);
  }

 private:
  static constexpr int counting[simd::max_width] = {0, 1, 2, 3, 4, 5, 6, 7};

  double mean_, weight_, discount_;
  std::vector<double> gains_, times_;  // by the number of successes
};

}  // namespace

double bernoulli_gittins(double mean, double weight, double discount) {
  if (!(mean > 0 && mean < 1 && weight > 0 && weight < 1e100) || discount < 1e-9) return mean;
  const int horizon = 6 + static_cast<int>(std::log(last_weight) / std::log(discount));
  Lattice lattice(mean, weight, discount, horizon);
  return simd::dispatch([&]<int W>() OPTANT_KERNEL {
    double index = mean;
    // Short horizons are cheap, and leave little for the whole one to do.
    for (const int part : {32, 8, 2, 1}) {
      for (bool moving = horizon >= 2 * part; moving;) {
        const double step = std::max(lattice.step<W>(index, horizon / part), 0.0);
        index += step;
        const double bonus = index - mean;
        moving = step > 1e-14 && step > (part > 1 ? 0.05 * bonus : std::min(last_step, 0.01 * bonus));
      }
    }
    return index;
  });
}

GittinsTable::GittinsTable(double discount) : discount_(discount) {
  if (!(discount >= 0 && discount <= 0.9999)) throw std::invalid_argument("the discount is out of range");
}

std::size_t GittinsTable::Hash::operator()(const Key& key) const noexcept {
  constexpr std::uint64_t odd = 0x9e3779b97f4a7c15;
  const auto weight = simd::bit_cast<std::uint64_t>(key.second);
  return ((simd::bit_cast<std::uint64_t>(key.first) ^ (weight >> 32)) * odd) >> 16;
}

double GittinsTable::bernoulli(double mean, double weight) {
  const Key key{mean, weight};
  Shelf& shelf = shelves_[(Hash{}(key) >> 40) % shelves_.size()];
  {
    const std::lock_guard lock(shelf.mutex);
    if (const auto found = shelf.indices.find(key); found != shelf.indices.end()) return found->second;
  }
  const double index = bernoulli_gittins(mean, weight, discount_);
  const std::lock_guard lock(shelf.mutex);
  if (shelf.indices.size() >= most_per_shelf) shelf.indices.clear();
  shelf.indices.emplace(key, index);
  return index;
}

}  // namespace optant::beliefs
