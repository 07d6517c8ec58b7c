// Numbered entries booked for coming days, at most one booking each. Every operation takes about constant time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "optant/bandits/archive.hpp"

namespace optant::bandits {

class Calendar {
 public:
  static constexpr std::uint32_t max_days = 4096;

  explicit Calendar(std::size_t entries) : first_(max_days, none), next_(entries), day_(entries, none) {}

  void grow(std::size_t entries) {
    next_.resize(entries);
    day_.resize(entries, none);
  }

  void clear() {
    for (std::uint32_t& day : day_) {
      if (day != none) first_[std::exchange(day, none)] = none;
    }
  }

  void book(std::uint32_t entry, std::uint32_t day) {
    next_[entry] = std::exchange(first_[day], entry);
    day_[entry] = day;
  }

  void cancel(std::uint32_t entry) {
    if (day_[entry] == none) return;
    std::uint32_t* link = &first_[std::exchange(day_[entry], none)];
    while (*link != entry) link = &next_[*link];
    *link = next_[entry];
  }

  bool is_free(std::uint32_t day) const { return first_[day] == none; }

  // Removes and returns an entry from a day that is not free.
  std::uint32_t take(std::uint32_t day) {
    const std::uint32_t entry = first_[day];
    first_[day] = next_[entry];
    day_[entry] = none;
    return entry;
  }

  // The bookings as pairs of entry and day, in the order in which they would be taken.
  void keep(Archive& archive) {
    std::vector<std::uint64_t> pairs;
    for (std::uint32_t day = 0; day < max_days; ++day) {
      for (std::uint32_t entry = first_[day]; entry != none; entry = next_[entry])
        pairs.insert(pairs.end(), {entry, day});
    }
    archive.keep("bookings", pairs);
    if (!archive.reading) return;
    Archive::require(pairs.size() % 2 == 0, "bookings");
    clear();
    for (std::size_t end = pairs.size(); end > 0; end -= 2) {
      const std::uint64_t entry = pairs[end - 2], day = pairs[end - 1];
      Archive::require(entry < day_.size() && day < max_days && day_[entry] == none, "bookings");
      book(entry, day);
    }
  }

 private:
  static constexpr std::uint32_t none = ~std::uint32_t{0};

  std::vector<std::uint32_t> first_;  // each day heads a linked list of entries
  std::vector<std::uint32_t> next_;
  std::vector<std::uint32_t> day_;
};

}  // namespace optant::bandits
