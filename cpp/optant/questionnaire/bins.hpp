// Features as bytes, so that a node finds its quantiles by counting.
#pragma once

#include <array>

#include "optant/questionnaire/table.hpp"
#include "optant/support/team.hpp"

namespace optant::questionnaire {

inline constexpr int edge_count = 255;
inline constexpr int least_leaf = 25;

// Bins of about equal size among a node's rows. Every cut between them leaves `least_leaf` rows on each side.
struct Bins {
  std::array<std::uint8_t, edge_count + 1> of_code;
  std::vector<int> ends;  // the number of rows up to the end of each bin
};

class Codes {
 public:
  // `edges` holds `edge_count` rising values for each feature. A value's code is the number of edges below it.
  Codes(const Table& table, std::span<const double> edges, Team& team);

  const std::uint8_t* of(int feature) const { return &codes_[std::size_t(feature - first_) * rows_]; }
  Bins bins(int feature, Rows rows, int wanted) const;
  std::vector<int> sorted(int feature, Rows rows, const Bins& bins) const;

 private:
  int first_, rows_;
  std::vector<std::uint8_t> codes_;
};

}  // namespace optant::questionnaire
