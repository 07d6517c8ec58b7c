// The arms and contexts of the choices that still wait for a reward, oldest first.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "optant/bandits/regressions.hpp"

namespace optant::bandits {

template <class V>
class Awaited {
 public:
  using U = simd::WordsLike<V>;

  explicit Awaited(std::size_t features) : features_(features), contexts_(0) {}

  std::size_t size() const { return waiting_; }
  OPTANT_INLINE U arm(std::size_t place) const { return simd::load<U>(arms_.data() + place * lanes); }
  OPTANT_INLINE Strip<V> context(std::size_t place) { return contexts_.strip() + place * features_; }
  double ticket(std::size_t place) const { return tickets_[place]; }

  void clear() { first_ = end_ = waiting_ = 0; }

  // Returns its place, where the caller writes the context. Tickets must rise.
  OPTANT_INLINE std::size_t add(double ticket, const U& arm) {
    if (end_ == tickets_.size()) make_room();
    tickets_[end_] = ticket;
    open_[end_] = 1;
    simd::store(arms_.data() + end_ * lanes, arm);
    ++waiting_;
    return end_++;
  }

  std::optional<std::size_t> find(double ticket) const {
    const std::size_t place =
        std::lower_bound(tickets_.data() + first_, tickets_.data() + end_, ticket) - tickets_.data();
    return place < end_ && tickets_[place] == ticket && open_[place] ? std::optional(place) : std::nullopt;
  }

  std::optional<std::size_t> oldest_of(std::uint64_t arm) const {
    for (std::size_t place = first_; place < end_; ++place) {
      if (open_[place] && arms_[place * lanes] == arm) return place;
    }
    return std::nullopt;
  }

  void close(std::size_t place) {
    open_[place] = 0;
    if (--waiting_ == 0) clear();
    while (first_ < end_ && !open_[first_]) ++first_;
  }

  template <class Visit>
  OPTANT_INLINE void each(Visit visit) {
    for (std::size_t place = first_; place < end_; ++place) {
      if (open_[place]) visit(place);
    }
  }

  void keep(Archive& archive, std::size_t arms) {
    compact();
    resize(end_);
    archive.keep("pending tickets", tickets_);
    resize(end_ = waiting_ = tickets_.size());
    std::ranges::fill(open_, 1);
    archive.keep("pending arms", std::span<std::uint64_t>(arms_));
    archive.keep("pending contexts", std::span<double>(contexts_.numbers));
    if (std::ranges::all_of(arms_, [&](std::uint64_t arm) { return arm < arms; })) return;
    clear();
    Archive::require(false, "pending arms");
  }

 private:
  static constexpr std::size_t lanes = simd::width_of<V>;

  [[gnu::noinline]] void make_room() {
    compact();
    resize(2 * end_ + 1);
  }

  void compact() {
    std::size_t kept = 0;
    each([&](std::size_t place) {
      if (place != kept) {
        tickets_[kept] = tickets_[place];
        open_[kept] = 1;
        std::copy_n(arms_.data() + place * lanes, lanes, arms_.data() + kept * lanes);
        std::copy_n(context(place).data, features_ * lanes, context(kept).data);
      }
      ++kept;
    });
    first_ = 0;
    end_ = kept;
  }

  void resize(std::size_t places) {
    tickets_.resize(places);
    open_.resize(places);
    arms_.resize(places * lanes);
    contexts_.resize(places * features_);
  }

  std::size_t features_;
  std::size_t first_ = 0, end_ = 0, waiting_ = 0;
  std::vector<double> tickets_;
  std::vector<std::uint8_t> open_;
  std::vector<std::uint64_t> arms_;
  Buffer<V> contexts_;
};

}  // namespace optant::bandits
