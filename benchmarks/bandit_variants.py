"""What a bandit problem's options cost, one long replication, and a user's own policy; all on one thread.

python -m benchmarks.bandit_variants [options | alone | own]
"""

import sys
from dataclasses import dataclass
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import optant as op
from benchmarks.bandits import POLICIES, bernoulli, beside_numba, check_agreement, label
from benchmarks.timing import race, report
from optant import bandits


def simulation(problem, policy, replications):
    return partial(op.simulate, problem, policy, replications, seed=0, n_jobs=1)


def cost_of_options(name, size, horizon, replications):
    policy, make_problem, _ = POLICIES[name]
    problem = make_problem(size, horizon)[0]
    arms = problem.n_arms
    variants = {
        "count": {"available": arms // 2},
        "chances": {"available": [0.5] * arms},
        "arrivals": {"arrivals": np.arange(arms) * horizon // arms},
        "delay": {"delay": 50},
        "batch": {"batch": 50},
    }
    if not isinstance(problem, bandits.Linear):
        variants["drift"] = {"drift": bandits.Drift(0.001)}
    problems = [problem, *(problem.replace(**changes) for changes in variants.values())]
    plain, *varied = race(*(simulation(each, policy, replications) for each in problems), rounds=3)
    for timed in (plain, *varied):
        assert np.isclose(timed.answer.pulls.sum(), horizon)
    costs = "".join(
        f"  {kind} {timed.seconds / plain.seconds:5.2f}x" for kind, timed in zip(variants, varied, strict=True)
    )
    print(f"{label(name, size, horizon):<34}{replications * horizon / plain.seconds / 1e6:6.1f}M decisions/s{costs}")


@dataclass
class OwnUCB(op.Policy):
    def start(self, n, n_arms):
        self.sums, self.pulls, self.rows = np.zeros((n, n_arms)), np.zeros((n, n_arms)), np.arange(n)

    def decide(self, t, n_arms):
        return t if t < n_arms else (self.sums / self.pulls + np.sqrt(2 * np.log(t + 1) / self.pulls)).argmax(axis=1)

    def observe(self, arm, reward):
        self.sums[self.rows, arm] += reward
        self.pulls[self.rows, arm] += 1


def numpy_loop(means, horizon, replications):
    """The same policy in a bare loop, which keeps no measure but the regret."""
    policy, rng = OwnUCB(), np.random.default_rng(0)
    policy.start(replications, len(means))
    for t in range(horizon):
        arm = policy.decide(t, len(means))
        policy.observe(arm, rng.random(replications) < means[arm])
    return policy.pulls @ (means.max() - means)


def options():
    print("\nTime with an option, over the time without")
    cost_of_options("UCB1", 10, 10_000, 192)
    cost_of_options("UCB1", 100, 10_000, 64)
    cost_of_options("KL-UCB", 10, 10_000, 32)
    cost_of_options("epsilon-greedy", 11, 1000, 2000)
    cost_of_options("Thompson Beta", 10, 10_000, 64)
    cost_of_options("Thompson Beta", 100, 10_000, 16)
    cost_of_options("Thompson normal", 11, 1000, 1000)
    cost_of_options("LinUCB", 8, 1000, 128)


def alone():
    print("\nOne replication")
    for name in ("UCB1", "epsilon-greedy", "Thompson Beta", "Thompson normal"):
        beside_numba(name, 10, 1_000_000, 1)


def own():
    print("\nA user's policy")
    for horizon, replications in ((2000, 100), (1000, 1000), (100, 30_000)):
        problem, means = bernoulli(10, horizon)
        ours, rival = race(
            simulation(problem, OwnUCB(), replications), partial(numpy_loop, means, horizon, replications), rounds=3
        )
        check_agreement(ours.answer.regret, rival.answer)
        report(f"UCB1, {replications:,} x {horizon:,} steps", ours, rival, "a bare NumPy loop")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (options, alone, own)}
    with threadpool_limits(1):
        for word in sys.argv[1:] or parts:
            parts[word]()
