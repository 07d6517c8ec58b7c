// The expectation of next values, one group at a time.
#pragma once

#include <array>
#include <type_traits>
#include <vector>

#include "optant/dp/loops.hpp"
#include "optant/dp/model.hpp"

namespace optant::dp {

// The two ways to combine successors: their mean, and the largest label among those that can happen.
struct Mean {
  template <class V, class T>
  OPTANT_INLINE static V add(const V& sum, T weight, const V& value) {
    return sum + weight * value;
  }
};

struct Largest {
  template <class V, class T>
  OPTANT_INLINE static V add(const V& label, T, const V& value) {
    return simd::max(label, value);
  }
};

// A factor with its weights in the precision T.
template <class T>
class Rows {
 public:
  explicit Rows(const Factor& factor) : starts_(factor.starts.data()), columns_(factor.columns.data()) {
    if constexpr (std::is_same_v<T, double>) {
      weights_ = factor.weights.data();
    } else {
      // Tiny weights would make denormal products, which are slow.
      rounded_.reserve(factor.weights.size());
      for (const double weight : factor.weights) rounded_.push_back(weight < 1e-12 ? 0 : static_cast<T>(weight));
      weights_ = rounded_.data();
    }
  }
  Rows(Rows&&) = default;

  // Combines one row's successors for a bundle of lanes. Column c's lanes start at in[c * run].
  template <class Combine, class B>
  OPTANT_INLINE std::array<typename B::V, B::count> combine(std::size_t row, const T* in, std::size_t run,
                                                            const B& bundle) const {
    std::array<typename B::V, B::count> sums{};
    for (std::size_t entry = starts_[row], end = starts_[row + 1]; entry < end; ++entry) {
      const T* from = in + columns_[entry] * run;
      for (int i = 0; i < B::count; ++i) {
        sums[i] = Combine::add(sums[i], weights_[entry], simd::load<typename B::V>(from + bundle.at(i)));
      }
    }
    return sums;
  }

  // The same for a run of one. A row without gaps is a dot product, in the same four lanes at every SIMD level.
  template <class Combine>
  OPTANT_INLINE T combine(std::size_t row, const T* in) const {
    const std::size_t start = starts_[row], length = starts_[row + 1] - start;
    if (!std::is_same_v<Combine, Mean> || length < 8 ||
        static_cast<std::size_t>(columns_[start + length - 1] - columns_[start]) >= length) {
      return combine<Combine>(row, in, 1, Bundle<T, 1, 1>{0, 0})[0];
    }
    using V = simd::Vector<T, 4>;
    const T* weights = weights_ + start;
    const T* values = in + columns_[start];
    V sums{};
    std::size_t at = 0;
    for (; at + 4 <= length; at += 4) sums += simd::load<V>(weights + at) * simd::load<V>(values + at);
    T sum = (sums[0] + sums[2]) + (sums[1] + sums[3]);
    for (; at < length; ++at) sum += weights[at] * values[at];
    return sum;
  }

 private:
  const std::size_t* starts_;
  const std::int32_t* columns_;
  const T* weights_;
  std::vector<T> rounded_;
};

// Runs a model's contractions, all but the last group's.
template <class T>
class Expectation {
 public:
  explicit Expectation(const Model& model) : model_(model) {
    for (const auto& step : model.contractions) {
      rows_.emplace_back(*step.factor);
      outputs_.emplace_back(step.output_size());
    }
  }

  // The result lasts until the next call.
  template <class Combine>
  const T* contract(const T* values, Team& team) {
    for (std::size_t group = 0; group < rows_.size(); ++group) {
      contract_group<Combine>(model_.contractions[group], rows_[group], values, outputs_[group].data(), team);
      values = outputs_[group].data();
    }
    return values;
  }

 private:
  template <class Combine>
  static void contract_group(const Contraction& step, const Rows<T>& rows, const T* in, T* out, Team& team) {
    const double work = (step.factor->mean_length() + 1) * (step.run + 8) * sizeof(T) / sizeof(double);
    in_ranges(team, step.rows.size(), work, [&](std::size_t begin, std::size_t end, int) {
      simd::dispatch([&, in, out, run = step.run]<int W>() OPTANT_KERNEL {
        for (std::size_t outer = begin; outer < end; ++outer) {
          const std::size_t row = step.rows[outer];
          const T* from = in + step.bases[outer];
          T* to = out + outer * run;
          in_bundles<T, W>(0, run, [&](const auto& bundle) OPTANT_KERNEL {
            const auto sums = rows.template combine<Combine>(row, from, run, bundle);
            for (int i = 0; i < bundle.count; ++i) simd::store(to + bundle.at(i), sums[i]);
          });
        }
      });
    });
  }

  const Model& model_;
  std::vector<Rows<T>> rows_;
  std::vector<std::vector<T>> outputs_;
};

}  // namespace optant::dp
