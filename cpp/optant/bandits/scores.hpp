// Finding the highest of the arms' scores, with ties broken at random.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "optant/support/noise.hpp"

namespace optant::bandits {

inline constexpr double lowest_score = -std::numeric_limits<double>::infinity();

class Scores {
 public:
  explicit Scores(std::size_t size) : values_(simd::padded(size)), ties_(size / word + 1) {}

  double& operator[](std::size_t at) { return values_[at]; }

  // The position of one of the first `count` scores that equal `top`, their largest. Each is as likely.
  template <int W>
  OPTANT_INLINE std::size_t position_of(double top, std::size_t count, random::Generator& generator) {
    if (count <= word) {
      const std::uint64_t ties = reaching<W>(top, 0, count);
      return set_bit(ties, (ties & (ties - 1)) == 0 ? 0 : generator.below(std::popcount(ties)));
    }
    std::size_t tied = 0;
    for (std::size_t first = 0; first < count; first += word) {
      tied += std::popcount(ties_[first / word] = reaching<W>(top, first, std::min(word, count - first)));
    }
    std::size_t rank = generator.below(tied);
    for (std::size_t at = 0;; ++at) {
      const std::size_t here = std::popcount(ties_[at]);
      if (rank < here) return at * word + set_bit(ties_[at], rank);
      rank -= here;
    }
  }

  // The position of the highest of score(0), ..., score(count - 1).
  template <int W, class Score>
  OPTANT_INLINE std::size_t best(std::size_t count, random::Generator& generator, Score score) {
    double top = lowest_score;
    for (std::size_t at = 0; at < count; ++at) top = std::max(top, values_[at] = score(at));
    return position_of<W>(top, count, generator);
  }

 private:
  static constexpr std::size_t word = 64;

  // A bit for each of `count` scores, from 1 to 64 of them.
  template <int W>
  OPTANT_INLINE std::uint64_t reaching(double top, std::size_t first, std::size_t count) const {
    using V = simd::Doubles<W>;
    std::uint64_t bits = 0;
    for (std::size_t at = 0; at < count; at += W) {
      bits |= std::uint64_t{simd::at_least(simd::load<V>(&values_[first + at]), simd::splat<V>(top))} << at;
    }
    return bits & (~std::uint64_t{0} >> (word - count));
  }

  static std::size_t set_bit(std::uint64_t bits, std::size_t rank) {
    for (; rank > 0; --rank) bits &= bits - 1;
    return std::countr_zero(bits);
  }

  std::vector<double> values_;
  std::vector<std::uint64_t> ties_;
};

}  // namespace optant::bandits
