#include "optant/bandits/sources.hpp"

#include <algorithm>
#include <utility>

#include "optant/bandits/bulk_noise.hpp"

namespace optant::bandits {
namespace {

// Calls visit(V{}, row) for each bundle of rows, where V is its lanes.
template <class Visit>
void in_bundles(std::size_t rows, Visit visit) {
  simd::dispatch([&]<int W>() OPTANT_KERNEL {
    std::size_t row = 0;
    for (; row + W <= rows; row += W) visit(simd::Doubles<W>{}, row);
    for (; row < rows; ++row) visit(0.0, row);
  });
}

class FromNoise : public Supply {
 public:
  FromNoise(std::size_t size, std::size_t rows) : noise_(size, rows), rows_(rows) {}

  void start(random::Key key, std::uint64_t purpose, const std::uint64_t* replications) override {
    noise_.start(key, purpose, replications);
  }

 protected:
  BulkNoise noise_;
  std::size_t rows_;
};

class Independent final : public FromNoise {
 public:
  struct Settings {
    std::size_t size;
    bool normal, standard;
    std::vector<double> loc, scale;
  };

  Independent(const Settings& settings, std::size_t rows, std::uint64_t)
      : FromNoise(settings.size, rows), settings_(settings) {}

  double* next() override {
    double* const values = settings_.normal ? noise_.normals() : noise_.uniforms();
    if (settings_.standard) return values;
    const double *loc = settings_.loc.data(), *scale = settings_.scale.data();
    in_bundles(rows_, [=, rows = rows_, size = settings_.size]<class V>(V, std::size_t row) OPTANT_KERNEL {
      for (std::size_t at = 0; at < size; ++at, row += rows) {
        simd::store(values + row, loc[at] + scale[at] * simd::load<V>(values + row));
      }
    });
    return values;
  }

 private:
  const Settings& settings_;
};

class Correlated final : public FromNoise {
 public:
  struct Settings {
    std::size_t size, width;
    std::vector<double> mean, factors;
  };

  Correlated(const Settings& settings, std::size_t rows, std::uint64_t)
      : FromNoise(settings.size, rows), settings_(settings), values_(settings.size * rows) {}

  double* next() override {
    const double* const normals = noise_.normals();
    const std::size_t width = settings_.width, rows = rows_;
    in_bundles(rows, [&]<class V>(V, std::size_t row) OPTANT_KERNEL {
      for (std::size_t run = 0; run < settings_.size; run += width) {
        const double* const own = normals + run * rows + row;
        for (std::size_t at = run; at < run + width; ++at) {
          const double* const weights = settings_.factors.data() + at * width;
          V sum = simd::splat<V>(settings_.mean[at]);
          for (std::size_t term = 0; term < width; ++term) sum += weights[term] * simd::load<V>(own + term * rows);
          simd::store(values_.data() + at * rows + row, sum);
        }
      }
    });
    return values_.data();
  }

 private:
  const Settings& settings_;
  CacheAligned<double> values_;
};

class Tabled final : public FromNoise {
 public:
  struct Settings {
    std::size_t size, width, lines;
    bool in_order;
    std::vector<double> table;
  };

  Tabled(const Settings& settings, std::size_t rows, std::uint64_t)
      : FromNoise(settings.size / settings.width, rows), settings_(settings), values_(settings.size * rows) {}

  void start(random::Key key, std::uint64_t purpose, const std::uint64_t* replications) override {
    if (!settings_.in_order) FromNoise::start(key, purpose, replications);
    line_ = 0;
  }

  double* next() override {
    const std::size_t width = settings_.width, lines = settings_.lines, rows = rows_;
    const double* uniform = settings_.in_order ? nullptr : noise_.uniforms();
    for (std::size_t first = 0; first < settings_.size; first += width) {
      for (std::size_t row = 0; row < rows; ++row) {
        const std::size_t line = uniform ? static_cast<std::int64_t>(*uniform++ * lines) : line_;
        const double* const from = settings_.table.data() + line * width;
        double* const to = values_.data() + first * rows + row;
        for (std::size_t at = 0; at < width; ++at) to[at * rows] = from[at];
      }
      if (++line_ == lines) line_ = 0;
    }
    return values_.data();
  }

 private:
  const Settings& settings_;
  CacheAligned<double> values_;
  std::size_t line_ = 0;
};

class Fetched final : public Supply {
 public:
  struct Settings {
    std::size_t size;
    Fetch fetch;
  };

  Fetched(const Settings& settings, std::size_t rows, std::uint64_t draws)
      : settings_(settings),
        draws_(draws),
        batch_(std::clamp<std::uint64_t>(numbers_per_fetch / settings.size, 1, draws)),
        replications_(rows),
        stock_(rows * batch_ * settings.size),
        values_(settings.size * rows) {}

  void start(random::Key, std::uint64_t, const std::uint64_t* replications) override {
    std::copy_n(replications, replications_.size(), replications_.begin());
    drawn_ = 0;
  }

  double* next() override {
    const std::size_t size = settings_.size, rows = replications_.size(), place = drawn_ % batch_;
    for (std::size_t row = 0; row < rows; ++row) {
      double* const own = stock_.data() + row * batch_ * size;
      if (place == 0) settings_.fetch(replications_[row], drawn_, std::min(batch_, draws_ - drawn_), own);
      for (std::size_t at = 0; at < size; ++at) values_[at * rows + row] = own[place * size + at];
    }
    ++drawn_;
    return values_.data();
  }

 private:
  static constexpr std::size_t numbers_per_fetch = 1 << 14;

  const Settings& settings_;
  std::uint64_t draws_, batch_, drawn_ = 0;
  std::vector<std::uint64_t> replications_;
  std::vector<double> stock_;  // (rows, batch, size)
  CacheAligned<double> values_;
};

template <class Kind>
class SourceOf final : public Source {
 public:
  explicit SourceOf(typename Kind::Settings settings) : settings_(std::move(settings)) {}

  std::size_t size() const override { return settings_.size; }
  std::unique_ptr<Supply> supply(std::size_t rows, std::uint64_t draws) const override {
    return std::make_unique<Kind>(settings_, rows, draws);
  }

 private:
  typename Kind::Settings settings_;
};

template <class Kind>
std::shared_ptr<Source> source_of(typename Kind::Settings settings) {
  return std::make_shared<SourceOf<Kind>>(std::move(settings));
}

}  // namespace

std::shared_ptr<Source> independent(bool normal, std::vector<double> loc, std::vector<double> scale) {
  const bool standard = std::ranges::all_of(loc, [](double value) { return value == 0; }) &&
                        std::ranges::all_of(scale, [](double value) { return value == 1; });
  return source_of<Independent>({loc.size(), normal, standard, std::move(loc), std::move(scale)});
}

std::shared_ptr<Source> correlated(std::vector<double> mean, std::vector<double> factors, std::size_t width) {
  return source_of<Correlated>({mean.size(), width, std::move(mean), std::move(factors)});
}

std::shared_ptr<Source> tabled(std::vector<double> table, std::size_t width, std::size_t picks, bool in_order) {
  return source_of<Tabled>({picks * width, width, table.size() / width, in_order, std::move(table)});
}

std::shared_ptr<Source> fetched(Fetch fetch, std::size_t size) { return source_of<Fetched>({size, std::move(fetch)}); }

}  // namespace optant::bandits
