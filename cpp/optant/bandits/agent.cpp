#include "optant/bandits/agent.hpp"

#include <algorithm>
#include <numeric>
#include <stdexcept>

namespace optant::bandits {

Agent::Agent(const Rule& rule, const Shape& shape, random::Key key, std::size_t max_waiting)
    : shape_(shape),
      max_waiting_(max_waiting),
      strategy_(rule.live(shape)),
      waiting_(shape.features),
      slots_(shape.arms) {
  const std::uint64_t replication = 0;
  strategy_->start(key, &replication);
  std::iota(slots_.begin(), slots_.end(), 0);
  resize(shape.arms);
  index_slots();
}

Agent::Record Agent::record(std::size_t arm) const {
  const std::size_t slot = slots_[arm];
  return {choices_[slot], pending_[slot], rewards_[slot], totals_[slot]};
}

Agent::Choice Agent::choose(const Situation& situation) {
  const Offer on_offer = offer(situation);
  std::uint64_t slot = 0;
  double note = 0;
  strategy_->choose(on_offer, &slot, &note);
  const std::size_t arm = position(slot, on_offer);
  const bool own_row = on_offer.contexts && !shape_.per_arm;
  waiting_.add(step_, slot, note, on_offer.contexts + (own_row ? slot * shape_.features : 0));
  ++choices_[slot];
  ++pending_[slot];
  // Room is made only now, so that `chances` just before was true of this choice.
  if (waiting_.size() > max_waiting_) abandon_at(waiting_.oldest());
  return {arm, step_++};
}

std::size_t Agent::recommend(const Situation& situation) {
  const Offer on_offer = offer(situation);
  std::uint64_t slot = 0;
  strategy_->recommend(on_offer, &slot);
  return position(slot, on_offer);
}

void Agent::chances(const Situation& situation, double* by_arm) {
  chances_.assign(slots(), 0);
  strategy_->chances(offer(situation), chances_.data());
  for (const std::uint64_t slot : slots_) *by_arm++ = chances_[slot];
}

bool Agent::update(std::uint64_t id, double reward) {
  const auto place = waiting_.find(id);
  if (!place) return false;
  const std::uint64_t slot = waiting_.slot(*place);
  learn(slot, reward, waiting_.note(*place), waiting_.context(*place));
  --pending_[slot];
  waiting_.erase(*place);
  return true;
}

bool Agent::abandon(std::uint64_t id) {
  const auto place = waiting_.find(id);
  if (place) abandon_at(*place);
  return place.has_value();
}

void Agent::observe(std::size_t arm, double reward, const double* context) {
  learn(slots_[arm], reward, nullptr, context);
}

std::size_t Agent::free_slot() const {
  std::size_t slot = 0;
  while (slot < slots() && (open_[slot] || pending_[slot])) ++slot;
  return slot;
}

void Agent::add() {
  const std::size_t slot = free_slot();
  strategy_->renew(slot);
  if (slot == slots()) resize(slot + 1);
  choices_[slot] = rewards_[slot] = 0;
  totals_[slot] = 0;
  slots_.push_back(slot);
  index_slots();
}

void Agent::remove(std::size_t arm) {
  slots_.erase(slots_.begin() + arm);
  index_slots();
}

void Agent::keep(Archive& archive) {
  archive.keep("agent.totals", totals_);
  Archive::require(totals_.size() >= slots(), "agent.totals");
  // The strategy grows as the saved one did, so that its tables have the saved sizes.
  for (std::size_t slot = slots(); slot < totals_.size(); ++slot) strategy_->renew(slot);
  resize(totals_.size());
  archive.keep("agent.choices", std::span(choices_));
  archive.keep("agent.rewards", std::span(rewards_));
  archive.keep("agent.step", step_);
  archive.keep("agent.abandoned_below", abandoned_below_);
  Archive::require(abandoned_below_ <= step_ && step_ < std::uint64_t{1} << 62, "agent.step");

  archive.keep("agent.slots", slots_);
  Archive::require(!slots_.empty() && std::ranges::max(slots_) < slots(), "agent.slots");
  index_slots();
  Archive::require(static_cast<std::size_t>(std::ranges::count(open_, 1)) == arms(), "agent.slots");

  waiting_.keep(archive);
  std::ranges::fill(pending_, 0);
  for (std::size_t place = 0; place < waiting_.size(); ++place) {
    Archive::require(waiting_.id(place) < step_, "waiting.ids");
    Archive::require(waiting_.slot(place) < slots(), "waiting.slots");
    ++pending_[waiting_.slot(place)];
  }
  strategy_->keep(archive);
}

Offer Agent::offer(const Situation& situation) {
  Offer offer{step_, arms() < slots() ? open_.data() : nullptr, situation.contexts};
  if (!situation.available.empty()) {
    offered_.assign(slots(), 0);
    for (const std::uint64_t arm : situation.available) offered_[slots_[arm]] = 1;
    offer.available = offered_.data();
  }
  if (offer.contexts && !shape_.per_arm && !in_order_) {
    const std::size_t width = shape_.features;
    contexts_.assign(slots() * width, 0);
    for (std::size_t arm = 0; arm < arms(); ++arm) {
      std::copy_n(situation.contexts + arm * width, width, contexts_.data() + slots_[arm] * width);
    }
    offer.contexts = contexts_.data();
  }
  return offer;
}

std::size_t Agent::position(std::uint64_t slot, const Offer& offer) const {
  if (slot >= slots() || (offer.available && !offer.available[slot])) {
    throw std::runtime_error("the policy's state is damaged: it chose an arm that is not on offer");
  }
  return positions_[slot];
}

void Agent::learn(std::uint64_t slot, double reward, const double* note, const double* context) {
  strategy_->observe({&slot, &reward, note, context});
  ++rewards_[slot];
  totals_[slot] += reward;
}

void Agent::abandon_at(std::size_t place) {
  const std::uint64_t slot = waiting_.slot(place);
  strategy_->abandon(slot);
  --pending_[slot];
  abandoned_below_ = std::max(abandoned_below_, waiting_.id(place) + 1);
  waiting_.erase(place);
}

void Agent::resize(std::size_t slots) {
  for (auto* words : {&positions_, &choices_, &pending_, &rewards_}) words->resize(slots);
  for (auto* numbers : {&totals_, &open_}) numbers->resize(slots);
}

void Agent::index_slots() {
  std::ranges::fill(open_, 0);
  for (std::size_t arm = 0; arm < arms(); ++arm) {
    positions_[slots_[arm]] = arm;
    open_[slots_[arm]] = 1;
  }
  in_order_ = arms() == slots() && std::ranges::is_sorted(slots_);
}

}  // namespace optant::bandits
