#include "optant/bandits/arms.hpp"

#include <stdexcept>

namespace optant::bandits {
namespace {

struct Truth {
  Law law;
  std::size_t arms;
  std::vector<double> means;
  std::uint64_t first;

  std::size_t stride() const { return means.size() == arms ? 0 : arms; }
};

template <class V>
class ArmedWorld final : public World {
 public:
  ArmedWorld(const Truth& truth, std::size_t rows) : truth_(truth), rows_(rows) {}

  void start(random::Key key, const std::uint64_t* replications) override {
    bundles_.assign(rows_ / lanes, {Arms<V>(truth_.law, truth_.arms, key)});
    each([&](Arms<V>& arms, std::size_t row) OPTANT_KERNEL {
      arms.start(simd::load<U>(replications + row), [&](std::size_t arm) OPTANT_KERNEL {
        return simd::from_lanes<V>([&](int lane) OPTANT_KERNEL {
          return truth_.means[(replications[row + lane] - truth_.first) * truth_.stride() + arm];
        });
      });
    });
  }

  const double* begin(std::uint64_t) override { return nullptr; }
  const double* finish() override { return nullptr; }

  void pull(const Offer& offer, const std::uint64_t* pulled, double* rewards, double* gaps) override {
    each([&](Arms<V>& arms, std::size_t row) OPTANT_KERNEL {
      const U arm = simd::load<U>(pulled + row);
      simd::store(gaps + row, offer.available ? arms.gap(arm, offer.available + row, rows_) : arms.gap(arm));
      simd::store(rewards + row, arms.pull(arm));
    });
  }

  void judge(const std::uint64_t* picked, double* gaps) override {
    each([&](Arms<V>& arms, std::size_t row)
             OPTANT_KERNEL { simd::store(gaps + row, arms.gap(simd::load<U>(picked + row))); });
  }

 private:
  using U = simd::WordsLike<V>;
  static constexpr std::size_t lanes = simd::width_of<V>;

  struct alignas(64) Bundle {
    Arms<V> arms;
  };

  template <class Visit>
  OPTANT_INLINE void each(Visit visit) {
    simd::compiled_for<V>([&]<int>() OPTANT_KERNEL {
      for (std::size_t at = 0; at < bundles_.size(); ++at) visit(bundles_[at].arms, at * lanes);
    });
  }

  const Truth& truth_;
  std::size_t rows_;
  std::vector<Bundle> bundles_;
};

class Armed final : public Environment {
 public:
  explicit Armed(Truth truth) : truth_(std::move(truth)) {}

  Shape shape() const override { return {0, truth_.arms}; }

  void check(std::uint64_t first, std::size_t count, std::uint64_t) const override {
    if (truth_.stride() && (first != truth_.first || count * truth_.arms != truth_.means.size())) {
      throw std::invalid_argument("means need a row per replication");
    }
  }

  std::unique_ptr<World> world(const Shape& shape) const override {
    if (shape.rows == 1) return std::make_unique<ArmedWorld<double>>(truth_, 1);
    return simd::with_width([&]<int W>() -> std::unique_ptr<World> {
      return std::make_unique<ArmedWorld<simd::Doubles<W>>>(truth_, shape.rows);
    });
  }

 private:
  Truth truth_;
};

}  // namespace

std::shared_ptr<Environment> armed(Law law, std::size_t arms, std::vector<double> means, std::uint64_t first) {
  return std::make_shared<Armed>(Truth{law, arms, std::move(means), first});
}

}  // namespace optant::bandits
