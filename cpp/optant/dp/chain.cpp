#include "optant/dp/chain.hpp"

namespace optant::dp {

template <class T>
Chain<T>::Chain(const Model& model)
    : model_(model),
      expectation_(model),
      last_(*model.last),
      in_pairs_(model.last->widest_row <= 2 && model.last->children >= 2),
      bases_(model.states()),
      rows_(in_pairs_ ? 0 : model.states()),
      pair_weights_(in_pairs_ ? 2 * model.states() : 0) {}

template <class T>
void Chain<T>::follow(std::span<const std::int32_t> choices, Team& team) {
  const Model& model = model_;
  const Factor& factor = *model.last;
  in_tiles(team, model.lines(), model.lanes(), [&](std::size_t line, std::size_t lane) {
    const auto state = model.places.outer[line] + model.places.by_lane[lane];
    const bool acts = choices[state] >= 0;
    const std::size_t decision = acts ? choices[state] : 0;
    const auto row = model.last_rows(line, decision);
    auto base = model.contracted.outer[model.last_bases(line, decision)] + model.contracted.by_lane[lane];
    if (in_pairs_) {
      T* weights = &pair_weights_[2 * state];
      weights[0] = weights[1] = 0;
      const std::size_t start = factor.starts[row], end = acts ? factor.starts[row + 1] : start;
      const auto first = start < end ? std::min<std::int64_t>(factor.columns[start], factor.children - 2) : 0;
      for (std::size_t entry = start; entry < end; ++entry) {
        weights[factor.columns[entry] - first] = static_cast<T>(model.discount * factor.weights[entry]);
      }
      base += first;
    } else {
      rows_[state] = acts ? static_cast<std::int32_t>(row) : -1;
    }
    bases_[state] = static_cast<std::int32_t>(base);
  });
}

template <class T>
void Chain<T>::step(const T* rewards, const T* values, T* out, Team& team) {
  const T* next = expectation_.template contract<Mean>(values, team);
  const double work = in_pairs_ ? 4 : 8 + 4 * model_.last->mean_length();
  in_ranges(team, model_.states(), work, [&](std::size_t begin, std::size_t end, int) {
    in_pairs_ ? step_pairs(rewards, next, out, begin, end) : step_rows(rewards, next, out, begin, end);
  });
}

template <class T>
void Chain<T>::step_pairs(const T* rewards, const T* next, T* out, std::size_t begin, std::size_t end) const {
  const std::int32_t* bases = bases_.data();
  const T* weights = pair_weights_.data();
  std::size_t state = begin;
  if constexpr (std::is_same_v<T, float>) {
    // A pair of floats moves as one 64-bit word.
    using Four = simd::Vector<float, 4>;
    const auto products = [&](std::size_t at) {
      const simd::Doubles<2> pairs{simd::load<double>(next + bases[at]), simd::load<double>(next + bases[at + 1])};
      return simd::bit_cast<Four>(pairs) * simd::load<Four>(weights + 2 * at);
    };
    for (; state + 4 <= end; state += 4) {
      const Four left = products(state), right = products(state + 2);
      const Four sums =
          __builtin_shufflevector(left, right, 0, 2, 4, 6) + __builtin_shufflevector(left, right, 1, 3, 5, 7);
      simd::store(out + state, simd::load<Four>(rewards + state) + sums);
    }
  }
  for (; state < end; ++state) {
    const T* pair = next + bases[state];
    out[state] = rewards[state] + (pair[0] * weights[2 * state] + pair[1] * weights[2 * state + 1]);
  }
}

template <class T>
void Chain<T>::step_rows(const T* rewards, const T* next, T* out, std::size_t begin, std::size_t end) const {
  const auto discount = static_cast<T>(model_.discount);
  for (std::size_t state = begin; state < end; ++state) {
    const T expected = rows_[state] < 0 ? 0 : last_.template combine<Mean>(rows_[state], next + bases_[state]);
    out[state] = rewards[state] + discount * expected;
  }
}

template class Chain<float>;
template class Chain<double>;

}  // namespace optant::dp
