// Ridge regression in square-root form: A = ridge I + X'X = U' D U, and the coefficients solve U theta = z.
//
// V is a double, or SIMD lanes with one regression each. Every sum has one order, whatever the lanes and the blocks.
#pragma once

#include <cstddef>

#include "optant/linear/rotation.hpp"

namespace optant::linear {

// Values of V side by side, in memory that something else owns.
template <class V>
struct Strip {
  double* data;

  OPTANT_INLINE V operator[](std::size_t at) const { return simd::load<V>(data + at * simd::width_of<V>); }
  OPTANT_INLINE void set(std::size_t at, const V& value) const { simd::store(data + at * simd::width_of<V>, value); }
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
  OPTANT_INLINE V target(std::size_t index) const { return row(index)[features_]; }

  // The coefficients start at `mean`, and shrink towards it.
  OPTANT_INLINE void reset(double ridge, const double* mean) const {
    for (std::size_t at = 0; at < size(features_); ++at) numbers_.set(at, V{});
    for (std::size_t index = 0; index < features_; ++index) {
      row(index).set(index, simd::splat<V>(ridge));
      row(index).set(features_, simd::splat<V>(mean[index]));
    }
  }

  // Adds the features and the target in `incoming`, which it overwrites. A sign of -1 takes them out again.
  OPTANT_INLINE void add(Strip<V> incoming, double sign = 1) const {
    const std::size_t features = features_;
    RowWeight<V> weight{simd::splat<V>(sign)};
    Strip<V> upper = numbers_;
    for (std::size_t index = 0; index < features; upper = upper + (features - index++)) {
      V pivot = upper[index];
      const Rotation<V> rotation = weight.rotate_into(pivot, incoming[index]);
      upper.set(index, pivot);
#pragma GCC unroll 2
      for (std::size_t column = index + 1; column <= features; ++column) {
        V above = upper[column], rest = incoming[column];
        rotation.apply(above, rest);
        upper.set(column, above);
        incoming.set(column, rest);
      }
    }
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
    const std::size_t features = features_;
    V sum{};
    Strip<V> upper = numbers_;
    for (std::size_t index = 0; index < features; upper = upper + (features - index++)) {
      const V known = x[index];
      sum += known * known / upper[index];
      for (std::size_t column = index + 1; column < features; ++column) {
        x.set(column, x[column] - known * upper[column]);
      }
    }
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
  // Row i is packed as D_i, the part of U to its right, and z_i. It is indexed by column, from i on.
  OPTANT_INLINE Strip<V> row(std::size_t index) const { return numbers_ + index * (2 * features_ + 1 - index) / 2; }

  Strip<V> numbers_;
  std::size_t features_;
};

}  // namespace optant::linear
