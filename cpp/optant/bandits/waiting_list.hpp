// A live agent's choices that still wait for their rewards, oldest first.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "optant/bandits/archive.hpp"

namespace optant::bandits {

// A choice that leaves makes a hole, and holes are closed once they are the majority. So memory follows the number
// that wait, in whatever order they leave.
class WaitingList {
 public:
  explicit WaitingList(std::size_t features) : width_(1 + features) {}

  std::size_t size() const { return size_; }
  // A place holds until the next `erase`.
  std::size_t oldest() const { return first_; }
  std::uint64_t id(std::size_t place) const { return ids_[place]; }
  std::uint64_t slot(std::size_t place) const { return slots_[place]; }
  const double* note(std::size_t place) const { return details_.data() + place * width_; }
  const double* context(std::size_t place) const { return width_ > 1 ? note(place) + 1 : nullptr; }

  // Ids rise.
  void add(std::uint64_t id, std::uint64_t slot, double note, const double* context) {
    ids_.push_back(id);
    slots_.push_back(slot);
    details_.push_back(note);
    if (context) details_.insert(details_.end(), context, context + width_ - 1);
    ++size_;
  }

  std::optional<std::size_t> find(std::uint64_t id) const {
    const std::size_t place = std::lower_bound(ids_.begin() + first_, ids_.end(), id) - ids_.begin();
    if (place == ids_.size() || ids_[place] != id || slots_[place] == hole) return std::nullopt;
    return place;
  }

  void erase(std::size_t place) {
    slots_[place] = hole;
    if (--size_ * 2 < ids_.size()) return close_holes();
    while (slots_[first_] == hole) ++first_;
  }

  // Afterwards the places are 0, 1, ..., size() - 1.
  void keep(Archive& archive) {
    close_holes();
    archive.keep("waiting.ids", ids_);
    archive.keep("waiting.slots", slots_);
    archive.keep("waiting.details", details_);
    size_ = ids_.size();
    Archive::require(std::ranges::adjacent_find(ids_, std::greater_equal{}) == ids_.end(), "waiting.ids");
    Archive::require(slots_.size() == size_, "waiting.slots");
    Archive::require(details_.size() == size_ * width_, "waiting.details");
  }

 private:
  static constexpr std::uint64_t hole = ~std::uint64_t{0};

  void close_holes() {
    for (std::size_t from = first_, to = 0; to < size_; ++from) {
      if (slots_[from] == hole) continue;
      if (from != to) {
        ids_[to] = ids_[from];
        slots_[to] = slots_[from];
        std::copy_n(note(from), width_, details_.data() + to * width_);
      }
      ++to;
    }
    ids_.resize(size_);
    slots_.resize(size_);
    details_.resize(size_ * width_);
    first_ = 0;
  }

  std::size_t width_;
  std::size_t first_ = 0, size_ = 0;
  std::vector<std::uint64_t> ids_, slots_;
  std::vector<double> details_;  // each choice's note, then its context
};

}  // namespace optant::bandits
