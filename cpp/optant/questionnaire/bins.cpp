#include "optant/questionnaire/bins.hpp"

#include <algorithm>

namespace optant::questionnaire {

Codes::Codes(const Table& table, std::span<const double> edges, Team& team)
    : first_(table.first()), rows_(table.rows), codes_(edges.size() / edge_count * table.rows) {
  const std::size_t features = edges.size() / edge_count, block = 8;
  team.for_each((features + block - 1) / block, [&](std::size_t index, int) {
    for (int row = 0; row < rows_; ++row) {
      for (std::size_t j = index * block; j < std::min(features, (index + 1) * block); ++j) {
        const double value = table.row(row)[first_ + j], *own = &edges[j * edge_count];
        int code = 0;
        for (int step = 128; step > 0; step /= 2) code += step * (own[code + step - 1] < value);
        codes_[j * rows_ + row] = code;
      }
    }
  });
}

Bins Codes::bins(int feature, Rows rows, int wanted) const {
  std::array<int, edge_count + 1> counts{};
  const std::uint8_t* codes = of(feature);
  for (const int row : rows) ++counts[codes[row]];
  const bool few = std::count_if(counts.begin(), counts.end(), [](int count) { return count > 0; }) <= wanted;
  const std::int64_t total = rows.size();
  Bins bins;
  std::int64_t below = 0, last = 0;
  for (int code = 0; code <= edge_count; ++code) {
    if (counts[code] > 0 && below >= least_leaf && total - below >= least_leaf) {
      const bool heavy = std::int64_t{counts[code]} * wanted >= total;
      if (few || heavy || below * wanted / total > last * wanted / total) bins.ends.push_back(last = below);
    }
    bins.of_code[code] = bins.ends.size();
    below += counts[code];
  }
  bins.ends.push_back(total);
  return bins;
}

std::vector<int> Codes::sorted(int feature, Rows rows, const Bins& bins) const {
  std::vector<int> next{0}, order(rows.size());
  next.insert(next.end(), bins.ends.begin(), bins.ends.end());
  const std::uint8_t* codes = of(feature);
  for (const int row : rows) order[next[bins.of_code[codes[row]]]++] = row;
  return order;
}

}  // namespace optant::questionnaire
