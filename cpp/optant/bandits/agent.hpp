// A policy at work: arms come and go, and rewards come late or never.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "optant/bandits/strategy.hpp"
#include "optant/bandits/waiting_list.hpp"

namespace optant::bandits {

// Callers know an arm by its position among those in play. The strategy knows it by its slot, which never moves.
// A removed arm's slot is masked, and goes to a new arm once no choice of it waits.
class Agent {
 public:
  struct Situation {
    std::span<const std::uint64_t> available;  // positions; empty if all are
    const double* contexts = nullptr;          // (arms, features), or (features) if `per_arm`
  };
  struct Choice {
    std::size_t arm;
    std::uint64_t id;
  };
  struct Record {
    std::uint64_t choices, waiting, rewards;
    double total;
  };

  // It plays as replication 0 of a simulation with this key.
  Agent(const Rule& rule, const Shape& shape, random::Key key, std::size_t max_waiting);

  const Shape& shape() const { return shape_; }
  std::size_t arms() const { return slots_.size(); }
  std::size_t slots() const { return open_.size(); }
  // The one that the next new arm gets.
  std::size_t free_slot() const;
  std::size_t waiting() const { return waiting_.size(); }
  bool waits(std::uint64_t id) const { return waiting_.find(id).has_value(); }
  // Also the next id.
  std::uint64_t choices() const { return step_; }
  // No choice from this id on has been abandoned.
  std::uint64_t abandoned_below() const { return abandoned_below_; }
  Record record(std::size_t arm) const;

  Choice choose(const Situation& situation);
  std::size_t recommend(const Situation& situation);
  void chances(const Situation& situation, double* by_arm);

  // These two do nothing, and return false, unless that choice waits.
  bool update(std::uint64_t id, double reward);
  bool abandon(std::uint64_t id);
  void observe(std::size_t arm, double reward, const double* context);

  // The new arm comes last.
  void add();
  void remove(std::size_t arm);

  // Only a new agent may read, and one whose reading throws is of no further use.
  void keep(Archive& archive);

 private:
  Offer offer(const Situation& situation);
  std::size_t position(std::uint64_t slot, const Offer& offer) const;
  void learn(std::uint64_t slot, double reward, const double* note, const double* context);
  void abandon_at(std::size_t place);
  void resize(std::size_t slots);
  void index_slots();

  Shape shape_;  // as at the start
  std::size_t max_waiting_;
  std::unique_ptr<LiveStrategy> strategy_;
  WaitingList waiting_;
  std::uint64_t step_ = 0, abandoned_below_ = 0;
  std::vector<std::uint64_t> slots_;  // by position
  bool in_order_ = true;              // each slot is in play, at its own position

  // By slot.
  std::vector<std::uint64_t> positions_, choices_, pending_, rewards_;
  std::vector<double> totals_, open_;
  std::vector<double> offered_, contexts_, chances_;  // scratch
};

}  // namespace optant::bandits
