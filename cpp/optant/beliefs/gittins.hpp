// Gittins indices: the sure reward per step that is worth as much as an arm that one may leave at any time.
//
// A belief is its mean and its weight, the number of rewards that it is worth: alpha + beta, or noise variance over
// the belief's variance.
#pragma once

#include <array>
#include <atomic>
#include <cmath>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "optant/support/simd.hpp"

namespace optant::beliefs {

// Within 1e-7. The work grows as (1 - discount)^-1.5.
double bernoulli_gittins(double mean, double weight, double discount);

// No index lies further above the mean of a belief with this variance. Scarf's bound on E(X - c)+ holds for the
// posterior mean at each later step, and is concave in the step, whose discounted mean is 1 / (1 - discount).
template <class V>
OPTANT_INLINE V most_gittins_bonus(const V& variance, const V& weight, double discount) {
  const double rest = 1 - discount;
  return 0.5 * discount * simd::sqrt<V>(variance / (rest * (1.0 + rest * weight)));
}

// The indices at one discount, computed when first asked for. Threads may share it, and cannot change an answer.
class GittinsTable {
 public:
  explicit GittinsTable(double discount);

  double discount() const { return discount_; }
  double bernoulli(double mean, double weight);
  // The index of a normal belief less its mean, in standard deviations of the noise.
  double normal_bonus(double weight);

 private:
  using Key = std::pair<double, double>;
  struct Hash {
    std::size_t operator()(const Key& key) const noexcept;
  };
  struct alignas(64) Shelf {
    std::mutex mutex;
    std::unordered_map<Key, double, Hash> indices;
  };

  double normal_knot(int knot);

  double discount_;
  std::array<Shelf, 16> shelves_;
  std::array<std::atomic<double>, 192> knots_{};  // 0 until computed
};

}  // namespace optant::beliefs
