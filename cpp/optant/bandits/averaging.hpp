// What the simpler policies share: a tally of each arm's rewards, a stream of luck, and picking the best on offer.
#pragma once

#include "optant/bandits/lottery.hpp"

namespace optant::bandits {

// Below any mean reward, and above an arm that is not on offer.
inline constexpr double unknown_mean = -1e300;

template <class V>
class Averaging {
 public:
  using U = simd::WordsLike<V>;

  // The arm with the highest mean reward.
  OPTANT_INLINE U recommend(const Turn<V>& turn) {
    return best_on_offer(turn, next_luck(), [&](std::size_t arm) OPTANT_KERNEL { return mean(arm); });
  }

 protected:
  explicit Averaging(std::size_t arms) : tallies_(arms), ranking_(arms) {}

  OPTANT_INLINE void start(random::Key key, const U& replication) {
    generator_ = random::Generator<U>::keyed(key, replication);
    tallies_.clear();
  }

  std::size_t arms() const { return tallies_.counts.size(); }

  // Unknown where `counted` is 0. GCC 12 fails on some nested choices between lanes, so conditions are multiplied.
  OPTANT_INLINE V mean(std::size_t arm, const V& counted = simd::splat<V>(1.0)) const {
    const V count = tallies_.counts.get(arm) * counted;
    return count > 0.0 ? tallies_.sums.get(arm) / count : simd::splat<V>(unknown_mean);
  }

  // The next uniform, left in the stream.
  OPTANT_INLINE V next_luck() const { return random::Generator<U>(generator_).uniform(); }

  template <class Score>
  OPTANT_INLINE U best_on_offer(const Turn<V>& turn, const V& luck, Score score) {
    const auto offered = [&](std::size_t arm) OPTANT_KERNEL { return score_on_offer<V>(turn, arm, score(arm)); };
    return ranking_.best(arms(), luck, offered).arm;
  }

  // The chances of `best_on_offer`.
  template <class Score>
  void share_among_best(const Turn<V>& turn, double* by_arm, Score score) const {
    const double top = top_on_offer(turn, arms(), score);
    share_by_weight(turn, arms(), by_arm, [&](std::size_t arm) { return score(arm) == top ? 1.0 : 0.0; });
  }

  void renew(std::size_t arm) {
    if (arm == arms()) ranking_ = Ranking<V>(arm + 1);
    reset(tallies_.counts, arm, 0);
    reset(tallies_.sums, arm, 0);
  }

  // Adds the arm if it is one past the last.
  static void reset(ByArm<V>& values, std::size_t arm, double value) {
    values.resize(std::max(values.size(), arm + 1));
    values.set(arm, value);
  }

  void keep(Archive& archive) {
    archive.keep("generator", generator_);
    keep_finite(archive, "counts", tallies_.counts);
    keep_finite(archive, "sums", tallies_.sums);
  }

  static void keep_finite(Archive& archive, const std::string& name, ByArm<V>& values) {
    archive.keep(name, values.numbers());
    Archive::require(std::ranges::all_of(values.numbers(), [](double value) { return std::isfinite(value); }), name);
  }

  Tallies<V> tallies_;
  random::Generator<U> generator_;

 private:
  Ranking<V> ranking_;
};

}  // namespace optant::bandits
