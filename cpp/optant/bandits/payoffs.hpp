// Arms that pay their own payoff with some chance, and otherwise nothing.
#pragma once

#include <memory>
#include <vector>

#include "optant/bandits/world.hpp"

namespace optant::bandits {

// `answers` pays 1 or 0 with the arms' chances. `means` has their mean rewards, and so knows the gaps.
class Payoffs final : public Environment {
 public:
  Payoffs(std::shared_ptr<Environment> answers, std::shared_ptr<Environment> means, std::vector<double> payoffs)
      : answers_(std::move(answers)), means_(std::move(means)), payoffs_(std::move(payoffs)) {}

  Shape shape() const override { return means_->shape(); }

  void check(std::uint64_t first, std::size_t count, std::uint64_t horizon) const override {
    answers_->check(first, count, horizon);
    means_->check(first, count, horizon);
  }

  std::unique_ptr<World> world(const Shape& shape) const override { return std::make_unique<Paid>(*this, shape); }

 private:
  class Paid final : public World {
   public:
    Paid(const Payoffs& whole, const Shape& shape)
        : answers_(whole.answers_->world(shape)),
          means_(whole.means_->world(shape)),
          payoffs_(whole.payoffs_),
          unused_(shape.rows) {}

    void start(random::Key key, const std::uint64_t* replications) override {
      answers_->start(key, replications);
      means_->start(key, replications);
    }

    const double* begin(std::uint64_t step) override {
      answers_->begin(step);
      return means_->begin(step);
    }

    void pull(const Offer& offer, const std::uint64_t* arms, double* rewards, double* gaps) override {
      answers_->pull(offer, arms, rewards, unused_.data());
      means_->pull(offer, arms, unused_.data(), gaps);
      for (std::size_t row = 0; row < unused_.size(); ++row) rewards[row] *= payoffs_[arms[row]];
    }

    const double* finish() override { return means_->finish(); }
    void judge(const std::uint64_t* arms, double* gaps) override { means_->judge(arms, gaps); }

   private:
    std::unique_ptr<World> answers_, means_;
    const std::vector<double>& payoffs_;
    std::vector<double> unused_;
  };

  std::shared_ptr<Environment> answers_, means_;
  std::vector<double> payoffs_;
};

}  // namespace optant::bandits
