// Ridge regression in square-root form: A = ridge I + X'X = U' D U, and the coefficients solve U theta = z.
//
// V is a double, or SIMD lanes with one regression each. Every sum has one order, whatever the lanes and the blocks.
#pragma once

#include <cstddef>
#include <type_traits>

#include "optant/linear/rotation.hpp"

namespace optant::linear {

// Values of V side by side, in memory that something else owns.
template <class V>
struct Strip {
  double* data;

  OPTANT_INLINE V operator[](std::size_t at) const { return simd::load<V>(data + at * simd::width_of<V>); }
  // If V is a double, `Values` may be lanes across neighbours.
  template <class Values>
  OPTANT_INLINE Values get(std::size_t at) const {
    return simd::load<Values>(data + at * simd::width_of<V>);
  }
  template <class Values>
  OPTANT_INLINE void set(std::size_t at, const Values& values) const {
    static_assert(std::is_same_v<Values, V> || std::is_same_v<Values, simd::Doubles<2>>);
    simd::store(data + at * simd::width_of<V>, values);
  }
  OPTANT_INLINE Strip operator+(std::size_t count) const { return {data + count * simd::width_of<V>}; }
};

// Calls visit<N>(first) for blocks of N that cover first, ..., end - 1. All but the last hold `Most`.
// A block's sums run side by side, so that none waits for its own last addition.
template <int Most, class Visit>
OPTANT_INLINE void in_blocks(std::size_t first, std::size_t end, Visit visit) {
  for (; first + Most <= end; first += Most) visit.template operator()<Most>(first);
  if constexpr (Most > 1) in_blocks<Most - 1>(first, end, visit);
}

template <class V>
class Ridge {
 public:
  static std::size_t size(std::size_t features) { return features * (features + 3) / 2; }

  OPTANT_INLINE Ridge(Strip<V> numbers, std::size_t features) : numbers_(numbers), features_(features) {}

  OPTANT_INLINE V pivot(std::size_t index) const { return row(index)[index]; }
  OPTANT_INLINE void set_pivot(std::size_t index, double value) const { row(index).set(index, simd::splat<V>(value)); }
  OPTANT_INLINE V target(std::size_t index) const { return row(index)[features_]; }

  bool is_positive() const {
    for (std::size_t index = 0; index < features_; ++index) {
      if (!(pivot(index) > 0)) return false;
    }
    return true;
  }

  // The coefficients start at `mean`, and shrink towards it.
  OPTANT_INLINE void reset(double ridge, const double* mean) const {
    for (std::size_t at = 0; at < size(features_); ++at) numbers_.set(at, V{});
    for (std::size_t index = 0; index < features_; ++index) {
      set_pivot(index, ridge);
      row(index).set(features_, simd::splat<V>(mean[index]));
    }
  }

  // Adds the features and the target in `incoming`, which it overwrites. A sign of -1 takes them out again.
  // Returns the weight 1 / (1 + x' A^-1 x) of the error that it leaves in the target's place, both from before.
  OPTANT_INLINE V add(Strip<V> incoming, double sign = 1) const {
    const Ridge self = *this;
    RowWeight<V> weight{simd::splat<V>(sign)};
    self.down_the_rows([&]<int N>(std::size_t top, const Strip<V>* rows) OPTANT_KERNEL {
      Rotation<V> rotations[N];
      const auto rotated = [&]<class Values>(std::size_t column, int count) OPTANT_KERNEL {
        Values rest = incoming.template get<Values>(column);
#pragma GCC unroll 4
        for (int n = 0; n < count; ++n) {
          Values above = rows[n].template get<Values>(column);
          rotations[n].apply(above, rest);
          rows[n].set(column, above);
        }
        return rest;
      };
#pragma GCC unroll 4
      for (int n = 0; n < N; ++n) {
        V pivot = rows[n][top + n];
        rotations[n] = weight.rotate_into(pivot, rotated.template operator()<V>(top + n, n));
        rows[n].set(top + n, pivot);
      }
      across_columns(top + N, self.features_ + 1, [&]<class Values>(std::size_t column) OPTANT_KERNEL {
        incoming.set(column, rotated.template operator()<Values>(column, N));
      });
    });
    return weight.value;
  }

  // Replaces `values` by U^-1 values.
  OPTANT_INLINE void back_substitute(Strip<V> values) const {
    const Ridge self = *this;
    in_blocks<4>(0, self.features_, [&]<int N>(std::size_t done) OPTANT_KERNEL {
      const std::size_t top = self.features_ - done - N;
      V sums[N];
      Strip<V> rows[N];
      for (int n = 0; n < N; ++n) sums[n] = values[top + n], rows[n] = self.row(top + n);
      for (std::size_t column = self.features_; column-- > top + N;) {
        const V known = values[column];
        for (int n = 0; n < N; ++n) sums[n] -= rows[n][column] * known;
      }
#pragma GCC unroll 4
      for (int last = N - 1; last >= 0; --last) {
        values.set(top + last, sums[last]);
        for (int n = 0; n < last; ++n) sums[n] -= rows[n][top + last] * sums[last];
      }
    });
  }

  OPTANT_INLINE void coefficients(Strip<V> into) const {
    for (std::size_t index = 0; index < features_; ++index) into.set(index, target(index));
    back_substitute(into);
  }

  // Replaces x by U'^-1 x, and returns x' A^-1 x.
  OPTANT_INLINE V leverage(Strip<V> x) const {
    const Ridge self = *this;
    V sum{};
    self.down_the_rows([&]<int N>(std::size_t top, const Strip<V>* rows) OPTANT_KERNEL {
      V known[N];
      const auto reduced = [&]<class Values>(std::size_t column, int count) OPTANT_KERNEL {
        Values rest = x.template get<Values>(column);
#pragma GCC unroll 4
        for (int n = 0; n < count; ++n) rest -= known[n] * rows[n].template get<Values>(column);
        x.set(column, rest);
        return rest;
      };
#pragma GCC unroll 4
      for (int n = 0; n < N; ++n) {
        known[n] = reduced.template operator()<V>(top + n, n);
        sum += known[n] * known[n] / rows[n][top + n];
      }
      across_columns(top + N, self.features_, [&]<class Values>(std::size_t column) OPTANT_KERNEL {
        reduced.template operator()<Values>(column, N);
      });
    });
    return sum;
  }

  // x' A^-1 x for the N vectors entry(n, 0), entry(n, 1), ..., with room for N * features values in `work`.
  // With one regression, `Values` may be lanes across vectors.
  template <int N, class Values, class Entry>
  OPTANT_INLINE void leverages(Entry entry, Strip<Values> work, Values (&sums)[N]) const {
    const std::size_t features = features_;
    const Strip<V> numbers = numbers_;
    for (int n = 0; n < N; ++n) sums[n] = Values{};
    for (std::size_t column = 0; column < features; ++column) {
      Values rest[N];
      for (int n = 0; n < N; ++n) rest[n] = entry(n, column);
      Strip<V> above = numbers + column;
      for (std::size_t index = 0; index < column; above = above + (features - index++)) {
        const V upper = above[0];
        for (int n = 0; n < N; ++n) rest[n] -= work[index * N + n] * upper;
      }
      const V inverse = 1.0 / above[0];
      for (int n = 0; n < N; ++n) {
        work.set(column * N + n, rest[n]);
        sums[n] += rest[n] * rest[n] * inverse;
      }
    }
  }

 private:
  // Calls visit<N>(top, rows) for blocks of N rows from the first on, so that later columns are read once a block.
  template <class Visit>
  OPTANT_INLINE void down_the_rows(Visit visit) const {
    std::size_t top = 0;
    const auto block = [&]<int N>() OPTANT_KERNEL {
      Strip<V> rows[N];
      for (int n = 0; n < N; ++n) rows[n] = row(top + n);
      visit.template operator()<N>(top, rows);
      top += N;
    };
    while (top + 4 <= features_) block.template operator()<4>();
    while (top < features_) block.template operator()<1>();
  }

  // Calls visit<Values>(column) to cover first, ..., end - 1. One regression alone has lanes to spare for columns.
  template <class Visit>
  OPTANT_INLINE static void across_columns(std::size_t first, std::size_t end, Visit visit) {
    if constexpr (simd::is_scalar<V>) {
      for (; first + 2 <= end; first += 2) visit.template operator()<simd::Doubles<2>>(first);
      if (first < end) visit.template operator()<V>(first);
    } else {
      for (; first < end; ++first) visit.template operator()<V>(first);
    }
  }

  // Row i is packed as D_i, the part of U to its right, and z_i. It is indexed by column, from i on.
  OPTANT_INLINE Strip<V> row(std::size_t index) const { return numbers_ + index * (2 * features_ + 1 - index) / 2; }

  Strip<V> numbers_;
  std::size_t features_;
};

}  // namespace optant::linear
