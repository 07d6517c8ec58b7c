// A policy that is written in Python. Each call serves many replications.
#pragma once

#include <algorithm>
#include <memory>
#include <utility>

#include "../bindings.hpp"
#include "optant/bandits/simulate.hpp"

namespace optant::bindings {

// The script has start(first, count), choose(step, available, contexts), observe(arms, rewards) and
// recommend(step, available, contexts). It sees copies with rows outermost, and gets rewards in the order of its
// choices.
class ScriptedStrategy final : public bandits::Strategy {
 public:
  ScriptedStrategy(py::handle script, const bandits::Shape& shape) : script_(script), shape_(shape) {}

  void start(random::Key, const std::uint64_t* replications) override {
    // Spare rows repeat the first replication, and the script does not see them.
    count_ = std::find(replications + 1, replications + shape_.rows, replications[0]) - replications;
    const py::gil_scoped_acquire acquire;
    script_.attr("start")(replications[0], count_);
  }

  void choose(const bandits::Offer& offer, std::uint64_t* arms, double*) override { ask("choose", offer, arms); }
  void recommend(const bandits::Offer& offer, std::uint64_t* arms) override { ask("recommend", offer, arms); }

  void observe(const bandits::Feedback& feedback) override {
    const py::gil_scoped_acquire acquire;
    script_.attr("observe")(Array<std::int64_t>(count_, reinterpret_cast<const std::int64_t*>(feedback.arms)),
                            Array<double>(count_, feedback.rewards));
  }

 private:
  void ask(const char* method, const bandits::Offer& offer, std::uint64_t* arms) {
    const py::gil_scoped_acquire acquire;
    const Array<std::int64_t> answer = script_.attr(method)(offer.step, by_row<bool>(offer.available, shape_.arms),
                                                            by_row<double>(offer.contexts, context_size(shape_)));
    require(view(answer).size() == count_, "a policy must give an arm for each replication");
    std::fill(std::copy_n(answer.data(), count_, arms), arms + shape_.rows, answer.data()[0]);
  }

  template <class T>
  py::object by_row(const double* cells, std::size_t size) const {
    if (!cells) return py::none();
    Array<T> array({count_, size});
    T* to = array.mutable_data();
    for (std::size_t row = 0; row < count_; ++row) {
      for (std::size_t at = 0; at < size; ++at) *to++ = static_cast<T>(cells[at * shape_.rows + row]);
    }
    return array;
  }

  py::handle script_;
  bandits::Shape shape_;
  std::size_t count_ = 0;
};

// It lives within one call from Python, which keeps the script alive.
class ScriptedRule final : public bandits::Rule {
 public:
  explicit ScriptedRule(py::handle script) : script_(script) {}

  std::unique_ptr<bandits::Strategy> strategy(const bandits::Shape& shape) const override {
    return std::make_unique<ScriptedStrategy>(script_, shape);
  }
  std::unique_ptr<bandits::LiveStrategy> live(const bandits::Shape&) const override {
    throw std::logic_error("a scripted policy is only simulated");
  }

 private:
  py::handle script_;
};

}  // namespace optant::bindings
