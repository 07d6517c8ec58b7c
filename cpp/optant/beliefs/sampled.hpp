// A belief that one of a few candidate models is true. Its state is a log weight for each; the largest is 0.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

namespace optant::beliefs {

struct Models {
  std::size_t count = 0, arms = 0;
  std::vector<double> values;                // (count, arms): the mean rewards
  std::vector<double> noise_sd;              // (arms); empty if outcomes are yes or no
  std::vector<double> payoffs;               // (arms); empty under normal noise
  std::vector<double> yes, log_yes, log_no;  // (arms, count); empty under normal noise

  static Models normal(std::span<const double> values, std::span<const double> noise_sd);
  static Models yes_or_no(std::span<const double> chances, std::span<const double> payoffs);

  double value(std::size_t model, std::size_t arm) const { return values[model * arms + arm]; }

  // Throws if outcomes are yes or no, and the reward is neither 0 nor the arm's payoff.
  void check(std::size_t arm, double reward) const;
  // Bayes's rule, after `check`. If no model allows the reward, it changes nothing and returns false.
  bool update(std::span<double> log_weights, std::size_t arm, double reward) const;
  // As if each arm had had that many more measurements, whose average was the present mean.
  void expect(std::span<double> log_weights, std::span<const double> counts) const;

  std::vector<double> mean(std::span<const double> weights) const;
  std::vector<double> variance(std::span<const double> weights, std::span<const double> mean) const;
};

// They add up to 1.
std::vector<double> weights_of(std::span<const double> log_weights);

// log(E[best mean after `measurements` of an arm] - best mean now), for each of `choices`, over which the best is
// taken. Yes or no: exact, however small. Normal noise: see `Gains::under_noise`.
std::vector<double> log_knowledge_gradient(const Models& models, std::span<const double> log_weights,
                                           std::span<const std::size_t> choices, double measurements,
                                           const std::function<void()>& between_arms = nullptr);

}  // namespace optant::beliefs
