#include "optant/trees/boost.hpp"

#include <numeric>

#include "optant/trees/boost_block.hpp"

namespace optant::trees {
namespace {

// The blocks depend on the rows alone, and their sums are added in order, so the threads change no bit.
std::size_t block_count(std::size_t rows) { return rows < 12'000 ? 1 : 2 * (rows / 50'000 + 1); }

// Grows each tree level by level. Of two children only the lighter is summed; the other is the rest of their parent.
class Booster {
 public:
  Booster(const Parabolas& data, const Boosting& settings, std::span<double> steps, Team& team)
      : settings_(settings),
        team_(team),
        rule_(settings.min_leaf_weight, settings.ridge, std::reduce(data.weights.begin(), data.weights.end())),
        stride_(settings.features_per_tree * settings.slots),
        features_(data.columns.rows),
        blocks_(block_count(steps.size())) {
    std::iota(features_.begin(), features_.end(), 0u);
    team.for_each_by_share(blocks_.size(), [&](std::size_t block, int) {
      const std::size_t rows = steps.size(), count = blocks_.size();
      blocks_[block].emplace(data, rows * block / count, rows * (block + 1) / count, steps);
    });
  }

  void grow(std::size_t number, BoostedTrees& trees) {
    const std::size_t root = trees.nodes.size();
    std::size_t leaves = 0;
    trees.nodes.emplace_back();
    start(number);
    ByPlace<double> values{};
    for (int depth = 0; !level_.empty(); ++depth) {
      std::vector<Open> children;
      for (std::size_t at = 0; at < level_.size(); ++at) {
        const auto [place, node, sums, parent] = level_[at];
        if (const auto found = depth < settings_.depth ? search(at) : std::nullopt) {
          const std::size_t child = trees.nodes.size() - root;
          trees.nodes.resize(root + child + 2);
          trees.nodes[root + node] = found->split.node(child - node);
          branches_.push_back({static_cast<std::uint8_t>(place), trees.nodes[root + node]});
          children.push_back({2 * place, child, found->left, at});
          children.push_back({2 * place + 1, child + 1, found->right, at});
        } else {
          trees.nodes[root + node] = Node::leaf(leaves++);
          values[place] =
              settings_.learning_rate * std::clamp<double>(rule_.step(sums), -settings_.max_step, settings_.max_step);
          trees.values.push_back(values[place]);
        }
      }
      level_ = std::move(children);
      if (!level_.empty() && depth + 1 < settings_.depth) sum_children();
    }
    trees.node_counts.push_back(static_cast<std::int64_t>(trees.nodes.size() - root));
    for_blocks([&](BoostBlock& block, std::size_t) {
      block.descend(branches_);
      block.finish_tree(values);
    });
    branches_.clear();
  }

 private:
  // A node of the newest level.
  struct Open {
    std::size_t place;
    std::size_t node;
    Sums sums;
    std::size_t parent;  // its position in the level above
  };

  template <class Work>
  void for_blocks(Work work) {
    team_.for_each_by_share(blocks_.size(), [&](std::size_t block, int) { work(*blocks_[block], block); });
  }

  std::span<const std::uint32_t> drawn() const { return {&features_[first_drawn_], settings_.features_per_tree}; }

  // Trees deal the features out among themselves, so that a run of bad luck cannot hide the one that matters.
  void draw_features(std::size_t number, std::uint64_t state) {
    const std::size_t total = features_.size(), hand = settings_.features_per_tree;
    const std::size_t turn = number % ((total + hand - 1) / hand);
    for (std::size_t next = 0; turn == 0 && hand < total && next < total; ++next)
      std::swap(features_[next], features_[next + random::split_mix(state) % (total - next)]);
    first_drawn_ = std::min(turn * hand, total - hand);
  }

  void start(std::uint64_t number) {
    const auto state_of = [&](std::uint64_t stream) {
      return random::philox<std::uint64_t>(settings_.key, {settings_.round, number, stream, 0}).first;
    };
    draw_features(number, state_of(0));
    ByPlace<std::int64_t> offsets{};
    for_blocks([&](BoostBlock& block, std::size_t at) {
      block.start_tree(state_of(at + 1), settings_.subsample);
      block.accumulate(offsets, stride_, drawn(), settings_.slots, Pacer(team_));
    });
    histograms_.resize(stride_);
    merge(0, histograms_.data());
    level_ = {{1, 0, std::accumulate(histograms_.data(), histograms_.data() + settings_.slots, Sums{}), 0}};
  }

  void sum_children() {
    const std::size_t pairs = level_.size() / 2;
    const auto lighter = [&](std::size_t pair) {
      return 2 * pair + (level_[2 * pair + 1].sums[weight_sum] < level_[2 * pair].sums[weight_sum]);
    };
    ByPlace<std::int64_t> offsets;
    offsets.fill(-1);
    for (std::size_t pair = 0; pair < pairs; ++pair)
      offsets[level_[lighter(pair)].place] = static_cast<std::int64_t>(pair * stride_);
    for_blocks([&](BoostBlock& block, std::size_t) {
      block.descend(branches_);
      block.accumulate(offsets, pairs * stride_, drawn(), settings_.slots, Pacer(team_));
    });
    branches_.clear();
    std::swap(histograms_, parents_);
    histograms_.resize(level_.size() * stride_);
    for (std::size_t pair = 0; pair < pairs; ++pair) {
      Sums *light = &histograms_[lighter(pair) * stride_], *heavy = &histograms_[(lighter(pair) ^ 1) * stride_];
      const Sums* parent = &parents_[level_[2 * pair].parent * stride_];
      merge(pair, light);
      for (std::size_t slot = 0; slot < stride_; ++slot) heavy[slot] = parent[slot] - light[slot];
    }
  }

  void merge(std::size_t position, Sums* to) const {
    std::copy_n(&blocks_[0]->histograms()[position * stride_], stride_, to);
    for (const auto& block : std::span(blocks_).subspan(1)) {
      const Sums* from = &block->histograms()[position * stride_];
      for (std::size_t slot = 0; slot < stride_; ++slot) to[slot] += from[slot];
    }
  }

  std::optional<NewtonSplit> search(std::size_t at) const {
    std::optional<NewtonSplit> best;
    if (level_[at].sums[weight_sum] < 2 * settings_.min_leaf_weight) return best;
    team_.checkpoint();
    const Sums* histogram = &histograms_[at * stride_];
    for (const std::uint32_t feature : drawn()) {
      rule_.improve(best, {histogram, settings_.slots}, level_[at].sums, feature);
      histogram += settings_.slots;
    }
    return best;
  }

  const Boosting& settings_;
  Team& team_;
  NewtonRule rule_;
  std::size_t stride_;  // the slots of one node
  std::vector<std::uint32_t> features_;
  std::size_t first_drawn_ = 0;
  std::vector<std::optional<BoostBlock>> blocks_;
  std::vector<Open> level_;
  std::vector<Branch> branches_;  // those that the rows have yet to follow
  std::vector<Sums> histograms_, parents_;
};

}  // namespace

BoostedTrees boost(const Parabolas& data, const Boosting& settings, std::span<double> steps, Team& team) {
  Booster booster(data, settings, steps, team);
  BoostedTrees trees;
  for (std::size_t number = 0; number < settings.trees; ++number) booster.grow(number, trees);
  return trees;
}

}  // namespace optant::trees
