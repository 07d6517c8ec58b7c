// Past answers as the planner sees them, and the state of an interview.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace optant::questionnaire {

using Rows = std::span<const int>;

// A row is 1, the centred targets, the standardised features, and zeros up to a multiple of 8. Features are named by
// their place in the row. Those below `width` may enter models, and lie together by question; the others only split.
struct Table {
  const double* cells;
  int rows, stride, targets, width, end;
  std::span<const int> question_of;  // by place; what is known belongs to a last question, which is free
  std::span<const double> costs;
  std::span<const bool> skippable;  // whether a skip of the question deserves a branch of its own

  int first() const { return 1 + targets; }
  int padded_width() const { return (width + 7) / 8 * 8; }
  int questions() const { return static_cast<int>(costs.size()); }
  const double* row(int index) const { return cells + std::size_t(index) * stride; }
};

enum class Status : std::uint8_t { open, answered, skipped };

struct Interview {
  std::vector<Status> status;
  double budget;

  bool has(int question) const { return status[question] == Status::answered; }
  bool can_ask(const Table& table, int question) const {
    return status[question] == Status::open && table.costs[question] <= budget;
  }
  Interview after(const Table& table, int question, Status outcome = Status::answered) const {
    Interview next = *this;
    next.status[question] = outcome;
    next.budget -= table.costs[question];
    return next;
  }
  Interview ended() const { return {status, 0}; }
};

}  // namespace optant::questionnaire
