#include <cmath>
#include <limits>

#include "optant/questionnaire/split.hpp"
#include "optant/support/simd.hpp"

namespace optant::questionnaire {
namespace {

// Without a budget, the model leaves only what no line explains.
std::vector<double> residuals_of(const Table& table, const Sample& sample, Interview interview) {
  interview.budget = std::numeric_limits<double>::infinity();
  const Penalty strict{2 * std::log(table.width) * sample.noise, sample.penalty.ridge};
  const Model model = select_forward(table, {sample.gram}, interview, strict);
  std::vector<double> residuals;
  for (const int row : sample.rows) {
    for (int t = 0; t < table.targets; ++t) {
      double left = table.row(row)[1 + t];
      for (std::size_t r = 0; r < model.features.size(); ++r)
        left -= model.weights[r * table.targets + t] * table.row(row)[model.features[r]];
      residuals.push_back(left);
    }
  }
  return residuals;
}

// `sums` holds, for each bin and target, the residuals' products with the node's standardised features.
double best_cut(const Table& table, const Bins& bins, std::vector<float>& sums, double chance) {
  const std::size_t width = table.padded_width(), size = width * table.targets;
  for (std::size_t at = size; at < sums.size(); ++at) sums[at] += sums[at - size];
  const float* total = &sums[sums.size() - size];
  double best = 0;
  for (std::size_t cut = 0; cut + 1 < bins.ends.size(); ++cut) {
    const double share = double(bins.ends[cut]) / bins.ends.back(), weight = 1 / (bins.ends[cut] * (1 - share));
    double score = 0;
    for (int j = 0; j < table.width; ++j) {
      double gain = 0;
      for (std::size_t at = j; at < size; at += width) {
        const double excess = sums[cut * size + at] - share * total[at];
        gain += excess * excess;
      }
      score += std::max(gain * weight - chance, 0.0);
    }
    best = std::max(best, score);
  }
  return best;
}

}  // namespace

std::vector<double> screen(const Table& table, const Codes& codes, const Sample& sample, const Interview& interview,
                           std::span<const int> candidates, Team& team) {
  const std::vector<double> residuals = residuals_of(table, sample, interview);
  const std::size_t rows = sample.rows.size(), width = table.padded_width(), size = width * table.targets, block = 8;
  double chance = 0;
  for (const double residual : residuals) chance += 4 * residual * residual / rows;
  std::vector<double> means(width), scales(width), scores(candidates.size());
  scales[0] = 1;
  for (int j = table.first(); j < table.width; ++j) {
    means[j] = sample.gram(0, j) / rows;
    const double variance = sample.gram(j, j) / rows - means[j] * means[j];
    scales[j] = variance > 1e-10 ? 1 / std::sqrt(variance) : 0;
  }

  team.for_each((candidates.size() + block - 1) / block, [&](std::size_t index, int) {
    const auto own = candidates.subspan(index * block, std::min(block, candidates.size() - index * block));
    std::vector<Bins> bins;
    std::vector<std::vector<float>> sums;
    for (const int feature : own) {
      bins.push_back(codes.bins(feature, sample.rows, 8));
      sums.emplace_back(bins.back().ends.size() * size);
    }
    std::vector<float> products(size);
    simd::dispatch([&]<int W>() OPTANT_KERNEL {
      using V = simd::Vector<float, W == 2 ? 4 : 8>;
      for (std::size_t at = 0; at < rows; ++at) {
        if (at % 4096 == 4095) team.checkpoint();
        const double* cells = table.row(sample.rows[at]);
        for (int t = 0; t < table.targets; ++t) {
          const double residual = residuals[at * table.targets + t];
          for (std::size_t j = 0; j < width; ++j)
            products[t * width + j] = (cells[j] - means[j]) * scales[j] * residual;
        }
        const float* from = products.data();
        for (std::size_t c = 0; c < own.size(); ++c) {
          float* to = &sums[c][bins[c].of_code[codes.of(own[c])[sample.rows[at]]] * size];
          for (std::size_t j = 0, end = size; j < end; j += sizeof(V) / sizeof(float))
            simd::store(to + j, simd::load<V>(to + j) + simd::load<V>(from + j));
        }
      }
    });
    for (std::size_t c = 0; c < own.size(); ++c) scores[index * block + c] = best_cut(table, bins[c], sums[c], chance);
  });
  return scores;
}

}  // namespace optant::questionnaire
