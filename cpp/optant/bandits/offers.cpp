#include "optant/bandits/offers.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "optant/support/cache_aligned.hpp"
#include "optant/support/generator.hpp"

namespace optant::bandits {
namespace {

// Empty unless they fit the cache.
std::vector<std::uint32_t> all_subsets(std::size_t places, std::size_t count) {
  constexpr double most = 1 << 14;
  if (count == 0 || count >= places || places > 32) return {};
  double ways = 1;
  for (std::size_t taken = 0; taken < count; ++taken) ways = ways * (places - taken) / (taken + 1);
  if (ways > most) return {};
  std::vector<std::uint32_t> subsets;
  for (std::uint64_t mask = (std::uint64_t{1} << count) - 1; mask >> places == 0;) {
    subsets.push_back(mask);
    // Gosper's step to the next number with as many ones.
    const std::uint64_t carried = mask + (mask & -mask);
    mask = carried | (mask ^ carried) >> (__builtin_ctzll(mask) + 2);
  }
  return subsets;
}

class TabledOffers final : public Offers {
 public:
  TabledOffers(const OfferPlan& plan, std::size_t rows) : plan_(plan), rows_(rows), cells_(plan.arms() * rows) {}

  void start(random::Key, const std::uint64_t*) override {}

  const double* draw(std::uint64_t step) override {
    const std::uint8_t* offered = plan_.table.data() + step * plan_.arms();
    const auto fill = [&]<class V>() OPTANT_KERNEL {
      double* cell = cells_.data();
      for (std::size_t arm = 0, arms = plan_.arms(), rows = rows_; arm < arms; ++arm) {
        const V value = simd::splat<V>(offered[arm] ? 1.0 : 0.0);
        for (const double* end = cell + rows; cell < end; cell += simd::width_of<V>) simd::store(cell, value);
      }
    };
    rows_ == 1 ? fill.operator()<double>() : fill.operator()<simd::Doubles<2>>();
    return cells_.data();
  }

 private:
  const OfferPlan& plan_;
  std::size_t rows_;
  CacheAligned<double> cells_;
};

template <class V>
class DrawnOffers final : public Offers {
 public:
  DrawnOffers(const OfferPlan& plan, std::size_t rows)
      : plan_(plan), rows_(rows), bundles_(rows / lanes), cells_(plan.arms() * rows) {
    for (std::size_t place = 0; place < plan.arms(); ++place) offsets_.push_back(plan.order[place] * rows);
    if (plan.chances.empty()) return;
    double log_of_none = 0;
    for (const std::size_t arm : plan.order) {
      bars_.push_back(std::llround(plan.chances[arm] * 0x1p32));
      log_of_none += std::log1p(-plan.chances[arm]);
      any_so_far_.push_back(-std::expm1(log_of_none));
    }
  }

  void start(random::Key key, const std::uint64_t* replications) override {
    each([&](Generator& luck, std::size_t row)
             OPTANT_KERNEL { luck = Generator::keyed(key, simd::load<U>(replications + row)); });
    std::ranges::fill(cells_, 0);
    arrived_ = 0;
    next_arrival_ = 0;
  }

  const double* draw(std::uint64_t step) override {
    if (step == next_arrival_) admit(step);
    if (!bars_.empty()) {
      each([&](Generator& luck, std::size_t row) OPTANT_KERNEL { toss_for_each(luck, row); });
    } else if (plan_.count == 0 || plan_.count >= arrived_) {
      if (arrived_ == plan_.arms()) return nullptr;
    } else if (!plan_.subsets.empty()) {
      each([&](Generator& luck, std::size_t row) OPTANT_KERNEL { look_up_subset(luck, row); });
    } else if (swept_) {
      each([&](Generator& luck, std::size_t row) OPTANT_KERNEL { sweep_subset(luck, row); });
    } else {
      for (const std::size_t cell : marked_) cells_[cell] = 1 - mark_;
      each([&](Generator& luck, std::size_t row) OPTANT_KERNEL { mark_subset(luck, row); });
    }
    return cells_.data();
  }

 private:
  using U = simd::WordsLike<V>;
  using Generator = random::Generator<U>;
  static constexpr std::size_t lanes = simd::width_of<V>;
  // Marking one arm takes as long as sweeping past this many.
  static constexpr std::size_t arms_per_mark = 12;

  struct alignas(64) Bundle {
    Generator luck;
  };

  template <class Visit>
  OPTANT_INLINE void each(Visit visit) {
    simd::compiled_for<V>([&]<int>() OPTANT_KERNEL {
      std::size_t row = 0;
      for (Bundle& bundle : bundles_) {
        Generator luck = bundle.luck;
        visit(luck, std::exchange(row, row + lanes));
        bundle.luck = luck;
      }
    });
  }

  void admit(std::uint64_t step) {
    const auto arrival = [&](std::size_t place) { return plan_.arrivals[plan_.order[place]]; };
    std::size_t settled = arrived_;
    while (arrived_ < plan_.arms() && arrival(arrived_) <= step) ++arrived_;
    next_arrival_ = arrived_ < plan_.arms() ? arrival(arrived_) : 0;

    // Whichever are fewer get marked: the arms on offer, or those left out.
    const std::size_t count = plan_.count ? std::min(plan_.count, arrived_) : arrived_;
    const double mark = 2 * count <= arrived_;
    for (const std::size_t cell : marked_) cells_[cell] = 1 - mark_;
    if (std::exchange(mark_, mark) != mark || swept_) settled = 0;
    for (; settled < arrived_; ++settled) std::fill_n(&cells_[offsets_[settled]], rows_, 1 - mark);
    marks_ = plan_.subsets.empty() ? std::min(count, arrived_ - count) : 0;
    swept_ = marks_ * arms_per_mark > arrived_;
    if (swept_) marks_ = 0;
    marked_.assign(marks_ * rows_, offsets_[0]);
    ways_ = std::ranges::lower_bound(plan_.subsets, std::uint64_t{1} << std::min<std::size_t>(arrived_, 32)) -
            plan_.subsets.begin();
  }

  OPTANT_INLINE void look_up_subset(Generator& luck, std::size_t row) {
    const U which = random::pick(luck.uniform(), simd::splat<U>(ways_));
    U mask = simd::from_lanes<U>(
        [&](int lane) OPTANT_KERNEL { return std::uint64_t{plan_.subsets[simd::lane_of(which, lane)]}; });
    double* cells = cells_.data() + row;
    for (const std::size_t *offset = offsets_.data(), *end = offset + arrived_; offset < end; ++offset, mask >>= 1) {
      simd::store(cells + *offset, as_number(mask & 1));
    }
  }

  // Selection sampling: each arm in turn is taken with the chance (still wanted) / (still to come).
  OPTANT_INLINE void sweep_subset(Generator& luck, std::size_t row) {
    double* cells = cells_.data() + row;
    const std::size_t *offsets = offsets_.data(), arrived = arrived_;
    U wanted = simd::splat<U>(plan_.count);
    for_each_arm(luck, [&](std::size_t place, const U& half) OPTANT_KERNEL {
      const U taken = ((half * (arrived - place) >> 32) - wanted) >> 63;
      simd::store(cells + offsets[place], as_number(taken));
      wanted -= taken;
    });
  }

  // Visits the arms that have arrived, each with 32 random bits.
  template <class Visit>
  OPTANT_INLINE void for_each_arm(Generator& luck, Visit visit) const {
    for (std::size_t place = 0, end = arrived_; place < end; place += 2) {
      const U bits = luck.bits();
      visit(place, bits >> 32);
      if (place + 1 < end) visit(place + 1, bits & 0xffffffffu);
    }
  }

  // Floyd's sampling, in time that does not grow with the number of arms.
  OPTANT_INLINE void mark_subset(Generator& luck, std::size_t row) {
    double* cells = cells_.data();
    const std::size_t* offsets = offsets_.data();
    std::size_t* marked = marked_.data() + row * marks_;
    const double mark = mark_;
    for (std::size_t last = arrived_ - marks_, end = arrived_; last < end; ++last) {
      const U place = random::pick(luck.uniform(), simd::splat<U>(last + 1));
      const std::size_t spare = offsets[last];
#pragma GCC unroll 8
      for (std::size_t lane = 0; lane < lanes; ++lane) {
        const std::size_t drawn = offsets[simd::lane_of(place, lane)];
        const std::size_t taken =
            simd::bit_cast<std::uint64_t>(cells[drawn + row + lane]) == simd::bit_cast<std::uint64_t>(mark);
        cells[*marked++ = drawn + (-taken & (spare - drawn)) + row + lane] = mark;
      }
    }
  }

  OPTANT_INLINE void toss_for_each(Generator& luck, std::size_t row) {
    double* cells = cells_.data() + row;
    const std::size_t* offsets = offsets_.data();
    const std::uint64_t* bars = bars_.data();
    U any{};
    for_each_arm(luck, [&](std::size_t place, const U& half) OPTANT_KERNEL {
      const U offered = (half - bars[place]) >> 63;
      simd::store(cells + offsets[place], as_number(offered));
      any |= offered;
    });
    const U seed = luck.bits();
    simd::for_lanes(simd::at_least(V{}, as_number(any)),
                    [&](int lane) OPTANT_KERNEL { fill_empty(simd::lane_of(seed, lane), cells + lane); });
  }

  // Draws given that some arm is on offer: the first such arm by inversion, and those after it freely.
  [[gnu::noinline]] void fill_empty(std::uint64_t seed, double* cells) const {
    const auto uniform = [&] { return random::uniform(random::split_mix(seed)); };
    const double level = uniform() * any_so_far_[arrived_ - 1];
    std::size_t place = 0;
    while (place + 1 < arrived_ && (any_so_far_[place] < level || any_so_far_[place] == 0)) ++place;
    cells[offsets_[place]] = 1;
    while (++place < arrived_) cells[offsets_[place]] = uniform() < plan_.chances[plan_.order[place]];
  }

  OPTANT_INLINE static V as_number(const U& bit) {
    return simd::bit_cast<V>(-bit & simd::bit_cast<std::uint64_t>(1.0));
  }

  const OfferPlan& plan_;
  std::size_t rows_;
  std::vector<Bundle> bundles_;
  CacheAligned<double> cells_;
  std::vector<std::size_t> offsets_;  // of each arm's cells; by arrival, as are the next two
  std::vector<std::uint64_t> bars_;   // chances out of 2^32
  std::vector<double> any_so_far_;    // the chance that this arm or an earlier one is on offer
  std::size_t arrived_ = 0;
  std::uint64_t next_arrival_ = 0;
  std::uint64_t ways_ = 0;  // the subsets of the arms that have arrived
  bool swept_ = false;
  double mark_ = 0;
  std::size_t marks_ = 0;  // in each row
  std::vector<std::size_t> marked_;
};

}  // namespace

OfferPlan::OfferPlan(Availability availability) : Availability(std::move(availability)), order(arms()) {
  const auto require = [](bool condition) {
    if (!condition) throw std::invalid_argument("availability must cover every arm, and offer one at every step");
  };
  require(arms() && table.size() % arms() == 0 && (chances.empty() || chances.size() == arms()));
  require(std::ranges::all_of(chances, [](double chance) { return chance >= 0 && chance <= 1; }));
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t arm) { return arrivals[arm]; });
  require(std::ranges::any_of(order, [&](auto arm) { return !arrivals[arm] && (chances.empty() || chances[arm]); }));
  for (auto step = table.begin(); step != table.end(); step += arms()) {
    require(std::any_of(step, step + arms(), [](auto offered) { return offered; }));
  }
  subsets = all_subsets(arms(), count);
}

std::unique_ptr<Offers> OfferPlan::offers(std::size_t rows) const {
  if (!table.empty()) return std::make_unique<TabledOffers>(*this, rows);
  if ((count == 0 || count >= arms()) && chances.empty() && arrivals[order.back()] == 0) return nullptr;
  if (rows == 1) return std::make_unique<DrawnOffers<double>>(*this, 1);
  return simd::with_width(
      [&]<int W>() -> std::unique_ptr<Offers> { return std::make_unique<DrawnOffers<simd::Doubles<W>>>(*this, rows); });
}

std::vector<bool> OfferPlan::reachable(std::uint64_t horizon) const {
  if (!table.empty() && table.size() / arms() < horizon)
    throw std::invalid_argument("the table of offers is too short");
  std::vector<bool> found(arms());
  for (std::size_t arm = 0; arm < arms(); ++arm) {
    std::uint64_t step = arrivals[arm];
    while (!table.empty() && step < horizon && !table[step * arms() + arm]) ++step;
    found[arm] = step < horizon && (chances.empty() || chances[arm] > 0);
  }
  return found;
}

}  // namespace optant::bandits
