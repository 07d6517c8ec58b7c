#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "optant/bandits/arms.hpp"

namespace optant::bandits {
namespace {

struct RewardTable {
  std::vector<double> rewards;
  std::vector<double> means;
  std::vector<std::size_t> ranking;  // the best arm first
};

class TableWorld final : public World {
 public:
  TableWorld(const RewardTable& table, std::size_t rows) : table_(table), rows_(rows) {}

  void start(random::Key, const std::uint64_t*) override {}
  const double* finish() override { return nullptr; }

  const double* begin(std::uint64_t step) override {
    now_ = &table_.rewards[step * table_.means.size()];
    return nullptr;
  }

  void pull(const Offer& offer, const std::uint64_t* pulled, double* rewards, double* gaps) override {
    for (std::size_t row = 0; row < rows_; ++row) {
      const std::size_t* best = table_.ranking.data();
      while (offer.available && *best != pulled[row] && offer.available[*best * rows_ + row] == 0) ++best;
      rewards[row] = now_[pulled[row]];
      gaps[row] = now_[*best] - rewards[row];
    }
  }

  void judge(const std::uint64_t* picked, double* gaps) override {
    for (std::size_t row = 0; row < rows_; ++row)
      gaps[row] = table_.means[table_.ranking[0]] - table_.means[picked[row]];
  }

 private:
  const RewardTable& table_;
  std::size_t rows_;
  const double* now_ = nullptr;
};

class Tabled final : public Environment {
 public:
  Tabled(std::vector<double> rewards, std::vector<double> means) : table_{std::move(rewards), std::move(means), {}} {
    table_.ranking.resize(table_.means.size());
    std::iota(table_.ranking.begin(), table_.ranking.end(), 0);
    std::ranges::stable_sort(table_.ranking, std::greater{}, [&](std::size_t arm) { return table_.means[arm]; });
  }

  Shape shape() const override { return {0, table_.means.size()}; }

  void check(std::uint64_t, std::size_t, std::uint64_t horizon) const override {
    if (horizon * table_.means.size() != table_.rewards.size()) {
      throw std::invalid_argument("a reward table needs a row per step");
    }
  }

  std::unique_ptr<World> world(const Shape& shape) const override {
    return std::make_unique<TableWorld>(table_, shape.rows);
  }

 private:
  RewardTable table_;
};

}  // namespace

std::shared_ptr<Environment> tabled(std::vector<double> rewards, std::vector<double> means) {
  return std::make_shared<Tabled>(std::move(rewards), std::move(means));
}

}  // namespace optant::bandits
