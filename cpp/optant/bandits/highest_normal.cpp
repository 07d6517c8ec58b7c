#include "optant/bandits/highest_normal.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "optant/bandits/ranking.hpp"
#include "optant/beliefs/highest.hpp"
#include "optant/beliefs/normal_mean.hpp"

namespace optant::bandits {
namespace {

// Each draw of z serves twice, the second time negated.
constexpr std::size_t draws = 1 << 16;
constexpr double least_chance = std::numeric_limits<double>::min();

double dot(const double* a, const double* b, std::size_t size) { return std::inner_product(a, a + size, b, 0.0); }

// The chance that one score beats the leader, which is at least its chance of beating all.
double chance_against(const NormalScores& scores, std::size_t one, std::size_t leader) {
  const std::size_t factors = scores.factors;
  const auto& loadings = scores.loadings;
  double variance = 0;
  for (std::size_t at = 0; at < factors; ++at) {
    const double difference = loadings[one * factors + at] - loadings[leader * factors + at];
    variance += difference * difference;
  }
  const double gap = scores.means[leader] - scores.means[one];
  if (!(variance > 0)) return gap > 0 ? 0 : 0.5;
  return std::max(least_chance, std::erfc(gap / std::sqrt(2 * variance)) / 2);
}

// The same scores less the first, on no more factors than their differences span. Equal scores stay equal to the bit.
void drop_idle_factors(NormalScores& scores) {
  const std::size_t count = scores.means.size(), factors = scores.factors;
  if (factors < count) return;
  double* loadings = scores.loadings.data();
  for (std::size_t at = count * factors; at-- > 0;) loadings[at] -= loadings[at % factors];
  // Householder's reflections turn the factors until score i loads on the first i alone.
  for (std::size_t done = 0; done + 1 < count; ++done) {
    const std::size_t size = factors - done;
    const double* rest = loadings + (done + 1) * factors + done;
    std::vector<double> mirror(rest, rest + size);
    mirror[0] += std::copysign(std::sqrt(dot(rest, rest, size)), rest[0]);
    const double square = dot(mirror.data(), mirror.data(), size);
    for (std::size_t score = 1; square > least_chance && score < count; ++score) {
      double* own = loadings + score * factors + done;
      const double along = 2 * dot(mirror.data(), own, size) / square;
      for (std::size_t at = 0; at < size; ++at) own[at] -= along * mirror[at];
    }
  }
  scores.factors = count - 1;
  for (std::size_t at = 0; at < count * (count - 1); ++at) {
    loadings[at] = loadings[at / (count - 1) * factors + at % (count - 1)];
  }
}

std::vector<double> count_wins(const NormalScores& scores, random::Key key) {
  const std::size_t count = scores.means.size(), factors = scores.factors;
  std::vector<double> wins(count);
  simd::dispatch([&]<int W>() OPTANT_KERNEL {
    using V = simd::Doubles<W>;
    ByArm<V> z(factors), noise(count);
    Ranking<V> ranking(count);
    // The same streams at every width.
    for (std::uint64_t stream = 0; stream < simd::max_width; stream += W) {
      auto generator = random::Generator<simd::Words<W>>::keyed(key, simd::lane_indices<W>() + stream);
      for (std::size_t round = 0; round < draws / 2 / simd::max_width; ++round) {
        for (std::size_t at = 0; at < factors; ++at) z.set(at, generator.normal());
        for (std::size_t score = 0; score < count; ++score) {
          V sum{};
          for (std::size_t at = 0; at < factors; ++at) sum += scores.loadings[score * factors + at] * z.get(at);
          noise.set(score, sum);
        }
        for (const double sign : {1.0, -1.0}) {
          const auto best = ranking.best(count, generator.uniform(), [&](std::size_t score) OPTANT_KERNEL {
            return simd::max(scores.means[score] + sign * noise.get(score), simd::splat<V>(lowest_score));
          });
          for (int lane = 0; lane < W; ++lane) ++wins[best.arm[lane]];
        }
      }
    }
  });
  return wins;
}

// In units of the widest score, so that the grid neither overflows nor stalls.
std::vector<double> chances_of_independent(const NormalScores& scores) {
  using Belief = beliefs::NormalMean<double>;
  const double top = std::ranges::max(scores.means), unit = std::max(std::ranges::max(scores.loadings), least_chance);
  std::vector<Belief::Density> densities;
  for (std::size_t at = 0; at < scores.means.size(); ++at) {
    Belief belief{};
    belief.mean = std::fmax((scores.means[at] - top) / unit, -100);
    belief.sd = std::fmax(scores.loadings[at] / unit, 1e-12);
    densities.emplace_back(belief);
  }
  std::vector<double> chances(densities.size());
  beliefs::Highest<Belief::Density>().chances(densities, chances.data());
  return chances;
}

}  // namespace

std::vector<double> chances_of_highest(const NormalScores& scores, random::Key key) {
  if (scores.factors == 0) return chances_of_independent(scores);
  const std::size_t count = scores.means.size(), width = scores.factors;
  const std::size_t leader = std::ranges::max_element(scores.means) - scores.means.begin();
  std::vector<double> chances(count);
  std::vector<std::size_t> running;
  NormalScores close{scores.factors};
  for (std::size_t one = 0; one < count; ++one) {
    chances[one] = one == leader ? 1 : chance_against(scores, one, leader);
    // Those left out keep their bounds, which add up to less than one draw.
    if (chances[one] * count * draws < 1) continue;
    running.push_back(one);
    close.means.push_back(scores.means[one] - scores.means[leader]);
    close.loadings.insert(close.loadings.end(), &scores.loadings[one * width], &scores.loadings[one * width] + width);
  }
  if (running.size() == 2) {
    chances[leader] -= chances[running[0] + running[1] - leader];
  } else if (running.size() > 2) {
    drop_idle_factors(close);
    const std::vector<double> wins = count_wins(close, key);
    const double unseen = 1.0 / draws / running.size();
    for (std::size_t at = 0; at < running.size(); ++at) {
      chances[running[at]] = wins[at] > 0 ? wins[at] / draws : unseen;
    }
  }
  const double total = std::accumulate(chances.begin(), chances.end(), 0.0);
  for (double& chance : chances) chance /= total;
  return chances;
}

}  // namespace optant::bandits
