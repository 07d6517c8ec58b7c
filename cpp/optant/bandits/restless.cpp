#include "optant/bandits/restless.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "optant/support/generator.hpp"

namespace optant::bandits {
namespace {

constexpr double lowest = -std::numeric_limits<double>::infinity();
// A move takes one random bit. Arm k takes the (k mod 64)-th highest bit of the step's (k / 64)-th draw.
constexpr std::size_t moves_per_draw = 64;

// Moves the means at `means` the way that the top bits say, and returns them.
template <bool bounded, class U>
OPTANT_INLINE simd::DoublesLike<U> stepped(double* means, const U& bits, const Walk& walk) {
  using V = simd::DoublesLike<U>;
  const U signed_step = (bits & (std::uint64_t{1} << 63)) | simd::bit_cast<std::uint64_t>(simd::abs(walk.sd));
  V mean = simd::load<V>(means) + simd::bit_cast<V>(signed_step);
  if constexpr (bounded) mean = simd::min(simd::max(mean, 2 * walk.low - mean), 2 * walk.high - mean);
  simd::store(means, mean);
  return mean;
}

// One replication, with lanes across its arms.
template <int W>
class LoneWalker final : public Motion {
 public:
  LoneWalker(const Walk& walk, const Standing& standing) : walk_(walk), standing_(standing) {}

  std::uint64_t start(const std::uint64_t* replications) override {
    generator_ = random::Generator<>::keyed(walk_.key, *replications);
    return 1;
  }

  std::uint64_t move(std::uint64_t step) override {
    simd::compiled_for<V>([this]<int>() OPTANT_KERNEL {
      const Walk walk = walk_;
      V highest = simd::splat<V>(lowest);
      double best = lowest;
      for (std::size_t first = 0; first < standing_.arms; first += moves_per_draw) {
        const std::size_t count = std::min(standing_.arms - first, moves_per_draw);
        const std::uint64_t bits = generator_.bits();
        double* means = standing_.means + first;
        auto lanes = simd::splat<simd::Words<W>>(bits) << simd::lane_indices<W>();
        std::size_t at = 0;
        for (; at + W <= count; at += W, lanes <<= W)
          highest = simd::max(highest, stepped<true>(means + at, lanes, walk));
        for (; at < count; ++at) best = simd::max(best, stepped<true>(means + at, bits << at, walk));
      }
#pragma GCC unroll 4
      for (int lane = 0; lane < W; ++lane) best = simd::max<double>(best, highest[lane]);
      *standing_.best = best;
    });
    return step + 1;
  }

 private:
  using V = simd::Doubles<W>;

  Walk walk_;
  Standing standing_;
  random::Generator<> generator_{};
};

// Lanes across replications.
template <class V>
class Walker final : public Motion {
 public:
  Walker(const Walk& walk, const Standing& standing)
      : walk_(walk), standing_(standing), bundles_(standing.rows / lanes) {}

  std::uint64_t start(const std::uint64_t* replications) override {
    each([&](Generator& generator, std::size_t row)
             OPTANT_KERNEL { generator = Generator::keyed(walk_.key, simd::load<U>(replications + row)); });
    return 1;
  }

  std::uint64_t move(std::uint64_t step) override {
    walk_.bounded() ? move_all<true>() : move_all<false>();
    return step + 1;
  }

 private:
  using U = simd::WordsLike<V>;
  using Generator = random::Generator<U>;
  static constexpr std::size_t lanes = simd::width_of<V>;

  struct alignas(64) Bundle {
    Generator generator;
  };

  template <bool bounded>
  void move_all() {
    each([&](Generator& kept, std::size_t row) OPTANT_KERNEL {
      const std::size_t arms = standing_.arms, stride = standing_.rows;
      const Walk walk = walk_;
      double* means = standing_.means + row;
      U bits;
      const auto move_next = [&](V& highest) OPTANT_KERNEL {
        highest = simd::max(highest, stepped<bounded>(means, bits, walk));
        means += stride;
        bits += bits;
      };
      // Two running maxima halve the wait for each.
      V even = simd::splat<V>(lowest), odd = even;
      for (std::size_t first = 0; first < arms; first += moves_per_draw) {
        bits = kept.bits();
        std::size_t left = std::min(arms - first, moves_per_draw);
        for (; left > 1; left -= 2) {
          move_next(even);
          move_next(odd);
        }
        if (left) move_next(even);
      }
      simd::store(standing_.best + row, simd::max(even, odd));
    });
  }

  template <class Visit>
  OPTANT_INLINE void each(Visit visit) {
    simd::compiled_for<V>([&]<int>() OPTANT_KERNEL {
      for (std::size_t at = 0; at < bundles_.size(); ++at) visit(bundles_[at].generator, at * lanes);
    });
  }

  Walk walk_;
  Standing standing_;
  std::vector<Bundle> bundles_;
};

class Walking final : public Restlessness {
 public:
  explicit Walking(Walk walk) : walk_(walk) {}

  std::unique_ptr<Motion> motion(const Standing& standing) const override {
    return simd::with_width([&]<int W>() -> std::unique_ptr<Motion> {
      if (standing.rows == 1) return std::make_unique<LoneWalker<std::min(W, 4)>>(walk_, standing);
      return std::make_unique<Walker<simd::Doubles<W>>>(walk_, standing);
    });
  }

 private:
  Walk walk_;
};

// Switches are rare, and each replication has its own times, so they go one row at a time.
class Switcher final : public Motion {
 public:
  Switcher(const Switches& switches, const Standing& standing)
      : switches_(switches), standing_(standing), rows_(standing.rows) {}

  std::uint64_t start(const std::uint64_t* replications) override {
    for (Row& row : rows_) {
      row = {random::Generator<>::keyed(switches_.key, *replications++), 0, 0};
      schedule(row);
    }
    return soonest();
  }

  std::uint64_t move(std::uint64_t step) override {
    for (std::size_t at = 0; at < rows_.size(); ++at) {
      if (rows_[at].due != step) continue;
      change(rows_[at], at);
      ++rows_[at].done;
      schedule(rows_[at]);
    }
    return soonest();
  }

 private:
  struct Row {
    random::Generator<> generator;
    std::uint64_t due;
    std::size_t done;
  };

  void schedule(Row& row) const {
    if (switches_.every > 0) {
      row.due += switches_.every;
    } else if (switches_.rate > 0) {
      const double wait = row.generator.exponential() / -std::log1p(-switches_.rate);
      row.due += 1 + static_cast<std::uint64_t>(std::min(wait, 0x1p60));
    } else {
      row.due = row.done < switches_.steps.size() ? switches_.steps[row.done] : no_change;
    }
  }

  void change(Row& row, std::size_t at) {
    const auto [arms, stride, means, traits, best, together] = standing_;
    const auto pick = [&](std::size_t count) { return random::pick(row.generator.uniform(), count); };
    const auto &table = switches_.table, &pool = switches_.pool;
    if (table.empty() && pool.empty()) {
      for (std::size_t run = 1; run < arms / together; ++run) {
        std::size_t one = run * together * stride + at, other = pick(run + 1) * together * stride + at;
        for (std::size_t left = together; left > 0; --left, one += stride, other += stride) {
          std::swap(means[one], means[other]);
          if (traits) std::swap(traits[one], traits[other]);
        }
      }
      return;
    }
    best[at] = lowest;
    for (std::size_t arm = 0; arm < arms; ++arm) {
      const double mean =
          table.empty() ? pool[pick(pool.size())] : table[row.done % (table.size() / arms) * arms + arm];
      means[arm * stride + at] = mean;
      best[at] = std::max(best[at], mean);
    }
  }

  std::uint64_t soonest() const { return std::ranges::min_element(rows_, {}, &Row::due)->due; }

  const Switches& switches_;
  Standing standing_;
  std::vector<Row> rows_;
};

class Switching final : public Restlessness {
 public:
  explicit Switching(Switches switches) : switches_(std::move(switches)) {}

  bool suits(std::size_t arms) const override { return switches_.table.size() % arms == 0; }

  std::unique_ptr<Motion> motion(const Standing& standing) const override {
    return std::make_unique<Switcher>(switches_, standing);
  }

 private:
  Switches switches_;
};

}  // namespace

std::shared_ptr<Restlessness> walking(Walk walk) { return std::make_shared<Walking>(walk); }

std::shared_ptr<Restlessness> switching(Switches switches) { return std::make_shared<Switching>(std::move(switches)); }

}  // namespace optant::bandits
