#include "optant/trees/grow.hpp"

#include <algorithm>
#include <memory>
#include <numeric>
#include <utility>

#include "optant/support/generator.hpp"
#include "optant/trees/loss_rule.hpp"
#include "optant/trees/partition.hpp"
#include "optant/trees/scratch.hpp"
#include "optant/trees/variance_rule.hpp"

namespace optant::trees {
namespace {

// A quick stream, started from a keyed draw: a tree needs a number for every row.
class Stream {
 public:
  enum Purpose : std::uint64_t { rows, features, halves };

  Stream(random::Key key, std::uint64_t tree, Purpose purpose)
      : state_(random::philox<std::uint64_t>(key, {tree, 0, purpose, 0}).first) {}

  // Uniform below `limit`, which is below 2^32.
  std::uint64_t below(std::uint64_t limit) { return (random::split_mix(state_) >> 32) * limit >> 32; }

 private:
  std::uint64_t state_;
};

// Knuth's selection sampling, which keeps the rows in order.
void draw_sample(Stream stream, std::size_t rows, std::span<std::uint32_t> sample) {
  std::size_t chosen = 0;
  for (std::uint32_t row = 0; chosen < sample.size(); ++row) {
    sample[chosen] = row;
    chosen += stream.below(rows - row) < sample.size() - chosen;
  }
}

// One thread's working memory, which serves each of its trees in turn.
class Grower {
 public:
  Grower(const TrainingSet& data, const Growth& growth, Team& team)
      : data_(data),
        growth_(growth),
        stride_(Record::chunks_for(data.codes.columns)),
        chunks_(scratch<Chunk>(growth.member_count() * stride_ + max_spare)),
        features_(data.codes.columns),
        pacer_(team),
        variance_rule_(growth.min_leaf_weight) {
    if (data.losses) loss_rule_.emplace(*data.losses, data.weights, growth.min_leaf_weight, pacer_);
  }

  // Calls placed(count) as rows reach their leaves.
  template <int W, class Placed>
  OPTANT_INLINE Tree grow(std::size_t number, std::span<std::uint32_t> members, Placed placed) {
    std::iota(features_.begin(), features_.end(), 0u);
    Stream stream(growth_.key, number, Stream::features);
    Tree tree{std::vector<Node>(1), {}};
    std::vector<Pending> stack{root(number, members)};
    std::uint32_t filled = 0;
    while (!stack.empty()) {
      const Pending at = stack.back();
      stack.pop_back();
      if (const std::optional<Split> split = find_split<W>(at, stream)) {
        const std::size_t child = tree.nodes.size();
        const Node node = split->node(child - at.node);
        const auto records = partition(at.records, node);
        const std::size_t kept_left = partition_kept(at.kept, node);
        Pending left{records.left, at.kept.first(kept_left), split->left_weight, at.depth + 1, child};
        Pending right{records.right, at.kept.subspan(kept_left), split->right_weight, at.depth + 1, child + 1};
        if (growth_.honest && (left.kept.empty() || right.kept.empty())) {
          // A side that no row would fill is pruned, and the other takes the place of their parent.
          stack.push_back(left.kept.empty() ? right : left);
          stack.back().node = at.node;
          continue;
        }
        tree.nodes[at.node] = node;
        tree.nodes.resize(child + 2);
        stack.push_back(right);
        stack.push_back(left);
      } else {
        const std::size_t size = growth_.honest ? at.kept.size() : at.records.size;
        for (std::size_t position = 0; position < size && !growth_.honest; ++position)
          members[filled + position] = at.records[position].row();
        filled += static_cast<std::uint32_t>(size);
        tree.nodes[at.node] = Node::leaf(tree.leaf_ends.size());
        tree.leaf_ends.push_back(filled);
        placed(size);
      }
    }
    return tree;
  }

 private:
  struct Pending {
    Records records;
    std::span<std::uint32_t> kept;  // the rows that an honest tree keeps for its leaves
    double weight;
    std::size_t depth;
    std::size_t node;
  };

  OPTANT_INLINE Pending root(std::size_t number, std::span<std::uint32_t> members) {
    std::vector<std::uint32_t> sample(growth_.sample_size);
    draw_sample(Stream(growth_.key, number, Stream::rows), data_.codes.rows, sample);
    if (!growth_.honest) return pack(sample, {});
    draw_sample(Stream(growth_.key, number, Stream::halves), sample.size(), members);
    constexpr std::uint32_t taken = UINT32_MAX;
    for (std::uint32_t& member : members) member = std::exchange(sample[member], taken);
    std::erase(sample, taken);
    return pack(sample, members);
  }

  // Returns how many go left.
  std::size_t partition_kept(std::span<std::uint32_t> kept, Node node) {
    std::size_t left = 0;
    for (std::uint32_t& row : kept) {
      const bool goes_left = !node.goes_right(data_.codes[row][node.feature()]);
      std::swap(row, kept[left]);
      left += goes_left;
      pacer_.count(1);
    }
    return left;
  }

  OPTANT_INLINE Pending pack(std::span<const std::uint32_t> sample, std::span<std::uint32_t> kept) {
    Chunk* to = chunks_.get();
    double weight = 0;
    for (const std::uint32_t row : sample) {
      Record::write(to, data_.responses[row], static_cast<float>(data_.weights[row]), row,
                    {data_.codes[row], data_.codes.columns});
      weight += data_.weights[row];
      to += stride_;
      pacer_.count(stride_);
    }
    return {{chunks_.get(), to, sample.size(), stride_}, kept, weight, 0, 0};
  }

  // If the features drawn allow no split, more are drawn.
  template <int W>
  OPTANT_INLINE std::optional<Split> find_split(const Pending& at, Stream& stream) {
    if (at.depth >= growth_.max_depth || at.weight < 2 * growth_.min_leaf_weight) return std::nullopt;
    const std::size_t total = features_.size();
    for (std::size_t first = 0; first < total; first += growth_.features_per_split) {
      const std::size_t end = std::min(first + growth_.features_per_split, total);
      for (std::size_t next = first; next < end && end < total; ++next)
        std::swap(features_[next], features_[next + stream.below(total - next)]);
      const std::span<const std::uint32_t> drawn(&features_[first], end - first);
      if (loss_rule_) {
        if (const auto split = loss_rule_->search<W>(at.records, drawn, pacer_)) return split;
      }
      if (const auto split = variance_rule_.search(at.records, at.weight, at.depth, drawn, pacer_)) return split;
    }
    return std::nullopt;
  }

  const TrainingSet& data_;
  const Growth& growth_;
  std::size_t stride_;
  std::unique_ptr<Chunk[]> chunks_;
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
    if (!growers[worker]) growers[worker] = std::make_unique<Grower>(data, growth, team);
    std::size_t unreported = 0;
    const auto placed = [&](std::size_t rows) {
      unreported += rows;
      if (32 * unreported < members.columns) return;
      team.advance(static_cast<double>(std::exchange(unreported, 0)) /
                   static_cast<double>(members.rows * members.columns));
    };
    trees[number] = simd::dispatch([&]<int W>() OPTANT_KERNEL {
      return growers[worker]->template grow<W>(number, {members[number], members.columns}, placed);
    });
  });
  return trees;
}

void mark_samples(random::Key key, std::size_t sample_size, Matrix<bool> sampled, Team& team) {
  team.for_each(sampled.rows, [&](std::size_t number, int) {
    std::vector<std::uint32_t> sample(sample_size);
    draw_sample(Stream(key, number, Stream::rows), sampled.columns, sample);
    std::fill_n(sampled[number], sampled.columns, false);
    for (const std::uint32_t row : sample) sampled[number][row] = true;
  });
}

}  // namespace optant::trees
