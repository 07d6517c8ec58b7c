#include "optant/dp/chain.hpp"

#include <limits>

namespace optant::dp {

template <class T>
Chain<T>::Chain(const Model& model)
    : model_(model),
      expectation_(model),
      in_pairs_(model.last->widest_row <= 2 && model.last->children >= 2),
      choices_(model.states(), std::numeric_limits<std::int32_t>::min()),
      bases_(model.states()),
      laws_(in_pairs_ ? 0 : model.states()),
      pair_weights_(in_pairs_ ? model.states() : 0) {
  if (!in_pairs_) last_ = laws_of(*model.last, rounded_);
  if (model.decisions() > model.lanes() / 2) return;
  for (std::size_t line = 0; line < model.lines(); ++line) {
    for (std::int32_t choice = -1; choice < static_cast<std::int32_t>(model.decisions()); ++choice) {
      moves_.push_back(move_of(line, choice));
    }
  }
}

template <class T>
void Chain<T>::follow(std::span<const std::int32_t> choices, Team& team) {
  const std::size_t width = model_.decisions() + 1;
  in_tiles(team, model_.lines(), model_.lanes(), [&, places = model_.places](std::size_t line, std::size_t lane) {
    const auto state = places.outer[line] + places.by_lane[lane];
    const std::int32_t choice = std::max(choices[state], -1);
    if (choice == choices_[state]) return;
    const Move move = moves_.empty() ? move_of(line, choice) : moves_[line * width + (choice + 1)];
    choices_[state] = choice;
    bases_[state] = static_cast<std::int32_t>(move.base + model_.contracted.by_lane[lane]);
    if (in_pairs_) {
      pair_weights_[state] = move.weights;
    } else {
      laws_[state] = move.law;
    }
  });
}

template <class T>
inline auto Chain<T>::move_of(std::size_t line, std::int32_t choice) const -> Move {
  const Factor& factor = *model_.last;
  const std::size_t decision = std::max(choice, 0);
  const std::int32_t law = choice < 0 ? 0 : factor.law_of[model_.last_rows(line, decision)];
  const auto base = static_cast<std::int32_t>(model_.contracted.outer[model_.last_bases(line, decision)]);
  const std::size_t start = factor.starts[law], end = factor.starts[law + 1];
  if (!in_pairs_ || start == end) return {base, law, {}};
  const auto first = std::min(factor.columns[start], static_cast<std::int32_t>(factor.children - 2));
  const double lower = factor.columns[start] == first ? factor.weights[start] : 0;
  const double upper = factor.columns[end - 1] == first ? 0 : factor.weights[end - 1];
  return {base + first, law, {static_cast<T>(model_.discount * lower), static_cast<T>(model_.discount * upper)}};
}

template <class T>
void Chain<T>::step(const T* rewards, const T* values, T* out, Team& team) {
  const T* next = expectation_.template contract<Mean>(values, team);
  const double work = in_pairs_ ? 4 : 8 + 4 * model_.last->mean_length();
  in_ranges(team, model_.states(), work, [&](std::size_t begin, std::size_t end, int) {
    in_pairs_ ? step_pairs(rewards, next, out, begin, end) : step_laws(rewards, next, out, begin, end);
  });
}

template <class T>
void Chain<T>::step_pairs(const T* rewards, const T* next, T* out, std::size_t begin, std::size_t end) const {
  const std::int32_t* bases = bases_.data();
  const std::array<T, 2>* weights = pair_weights_.data();
  std::size_t state = begin;
  if constexpr (std::is_same_v<T, float>) {
    // A pair of floats moves as one 64-bit word.
    using Four = simd::Vector<float, 4>;
    const auto products = [&](std::size_t at) {
      const simd::Doubles<2> pairs{simd::load<double>(next + bases[at]), simd::load<double>(next + bases[at + 1])};
      return simd::bit_cast<Four>(pairs) * simd::load<Four>(weights + at);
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
    out[state] = rewards[state] + (pair[0] * weights[state][0] + pair[1] * weights[state][1]);
  }
}

template <class T>
void Chain<T>::step_laws(const T* rewards, const T* next, T* out, std::size_t begin, std::size_t end) const {
  const auto discount = static_cast<T>(model_.discount);
  for (std::size_t state = begin; state < end; ++state) {
    out[state] = rewards[state] + discount * last_.template combine<Mean>(laws_[state], next + bases_[state]);
  }
}

template class Chain<float>;
template class Chain<double>;

}  // namespace optant::dp
