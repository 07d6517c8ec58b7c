#include "optant/trees/grow.hpp"

#include <memory>
#include <numeric>
#include <utility>

#include "optant/support/generator.hpp"
#include "optant/trees/loss_rule.hpp"
#include "optant/trees/variance_rule.hpp"

namespace optant::trees {
namespace {

// A quick stream, started from a keyed draw: a tree needs a number for every row.
class Stream {
 public:
  enum Purpose : std::uint64_t { rows, features };

  Stream(random::Key key, std::uint64_t tree, Purpose purpose)
      : state_(random::philox<std::uint64_t>(key, {tree, 0, purpose, 0}).first) {}

  // Uniform below `limit`, which is below 2^32.
  std::uint64_t below(std::uint64_t limit) { return (random::split_mix(state_) >> 32) * limit >> 32; }

 private:
  std::uint64_t state_;
};

// One thread's working memory, which serves each of its trees in turn.
class Grower {
 public:
  Grower(const TrainingSet& data, const Growth& growth, std::size_t sample_size, Team& team)
      : data_(data),
        growth_(growth),
        stride_(Record::chunks_for(data.codes.columns)),
        chunks_(2 * sample_size * stride_),
        features_(data.codes.columns),
        pacer_(team),
        variance_rule_(growth.min_leaf_weight) {
    if (data.losses) loss_rule_.emplace(*data.losses, data.weights, growth.min_leaf_weight);
  }

  // Calls placed(count) as rows reach their leaves.
  template <class Placed>
  OPTANT_INLINE Tree grow(std::size_t number, std::span<std::uint32_t> members, Placed placed) {
    std::iota(features_.begin(), features_.end(), 0u);
    draw_sample(Stream(growth_.key, number, Stream::rows), members);
    Stream stream(growth_.key, number, Stream::features);
    Tree tree{std::vector<Node>(1), {}};
    std::vector<Pending> stack{pack(members)};
    std::uint32_t filled = 0;
    while (!stack.empty()) {
      const Pending at = stack.back();
      stack.pop_back();
      if (const std::optional<Split> split = find_split(at, stream)) {
        const std::size_t child = tree.nodes.size();
        tree.nodes.resize(child + 2);
        tree.nodes[at.node] = split->node(child - at.node);
        const auto [left, right] = partition(at.records, tree.nodes[at.node]);
        stack.push_back({right, split->right_weight, at.depth + 1, child + 1});
        stack.push_back({left, split->left_weight, at.depth + 1, child});
      } else {
        for (std::size_t position = 0; position < at.records.size; ++position)
          members[filled++] = at.records[position].row();
        tree.nodes[at.node] = Node::leaf(tree.leaf_ends.size());
        tree.leaf_ends.push_back(filled);
        placed(at.records.size);
      }
    }
    return tree;
  }

 private:
  struct Pending {
    Records records;
    double weight;
    std::size_t depth;
    std::size_t node;
  };

  // Knuth's selection sampling, which keeps the rows in order.
  void draw_sample(Stream stream, std::span<std::uint32_t> sample) const {
    std::size_t chosen = 0;
    for (std::uint32_t row = 0; chosen < sample.size(); ++row) {
      sample[chosen] = row;
      chosen += stream.below(data_.codes.rows - row) < sample.size() - chosen;
    }
  }

  OPTANT_INLINE Pending pack(std::span<const std::uint32_t> sample) {
    Chunk* to = chunks_.data();
    double weight = 0;
    for (const std::uint32_t row : sample) {
      Record::write(to, data_.responses[row], static_cast<float>(data_.weights[row]), row,
                    {data_.codes[row], data_.codes.columns});
      weight += data_.weights[row];
      to += stride_;
      pacer_.count(stride_);
    }
    return {{chunks_.data(), to, sample.size(), stride_}, weight, 0, 0};
  }

  // If the features drawn allow no split, more are drawn.
  OPTANT_INLINE std::optional<Split> find_split(const Pending& at, Stream& stream) {
    if (at.depth >= growth_.max_depth || at.weight < 2 * growth_.min_leaf_weight) return std::nullopt;
    const std::size_t total = features_.size();
    const int slots = VarianceRule::slots_for(at.weight, at.depth);
    for (std::size_t first = 0; first < total; first += growth_.features_per_split) {
      const std::size_t end = std::min(first + growth_.features_per_split, total);
      for (std::size_t next = first; next < end && end < total; ++next)
        std::swap(features_[next], features_[next + stream.below(total - next)]);
      const std::span<const std::uint32_t> drawn(&features_[first], end - first);
      if (loss_rule_) {
        if (const auto split = loss_rule_->search(at.records, drawn, pacer_)) return split;
      }
      if (const auto split = variance_rule_.search(at.records, slots, drawn, pacer_)) return split;
    }
    return std::nullopt;
  }

  const TrainingSet& data_;
  const Growth& growth_;
  std::size_t stride_;
  std::vector<Chunk> chunks_;
  std::vector<std::uint32_t> features_;
  Pacer pacer_;
  VarianceRule variance_rule_;
  std::optional<LossRule> loss_rule_;
};

}  // namespace

std::vector<Tree> grow_trees(const TrainingSet& data, const Growth& growth, Matrix<std::uint32_t> members, Team& team) {
  std::vector<Tree> trees(members.rows);
  std::vector<std::unique_ptr<Grower>> growers(team.size());
  team.for_each(trees.size(), [&](std::size_t number, int worker) {
    if (!growers[worker]) growers[worker] = std::make_unique<Grower>(data, growth, members.columns, team);
    std::size_t unreported = 0;
    const auto placed = [&](std::size_t rows) {
      unreported += rows;
      if (32 * unreported < members.columns) return;
      team.advance(static_cast<double>(std::exchange(unreported, 0)) /
                   static_cast<double>(members.rows * members.columns));
    };
    trees[number] = simd::dispatch([&]<int W>() OPTANT_KERNEL {
      return growers[worker]->grow(number, {members[number], members.columns}, placed);
    });
  });
  return trees;
}

}  // namespace optant::trees
