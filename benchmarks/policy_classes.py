"""`recommend` on the storage benchmarks and on lost-sales inventory. It takes several minutes.

    python -m benchmarks.policy_classes [S8 S17 S20 lost-sales]

A class's share is its gain over doing nothing, over that of the optimal policy. Every figure comes from replications
of its own, so it owes nothing to the luck of the recommendation.
"""

import sys

import optant as op
from benchmarks.timing import race
from optant import problems

SEED = 2027
# The best order-up-to rule costs 5.5 a period, and the target is 7% less.
LOST_SALES_TARGET = 5.11


def recommended(problem):
    (timed,) = race(lambda: op.recommend(problem, seed=SEED), rounds=1)
    for kind, reason in timed.answer.left_out.items():
        print(f"  left out, {kind}: {reason}")
    return timed.answer, timed.seconds


def storage(name):
    problem = problems.StorageBenchmark(name)
    print(f"\n{name}: the target is 95% for each class, and 99% for the best")
    result, seconds = recommended(problem)
    solution = op.solve(problem)
    gain = solution.initial_value - op.dp.evaluate(problem, problem.do_nothing()).initial_value
    for kind, policy in result.policies.items():
        count = min(2 * result[kind].replications, 10_000)
        pair = op.compare(problem, {"optimal": solution.policy, kind: policy}, max(count, 200), seed=SEED + 1)
        gap = pair.difference(kind)
        share = op.Estimate(100 * (1 + gap.mean / gain), 100 * gap.stderr / gain, gap.count)
        print(
            f"  {kind:<10}{result.names[kind]:<34}{share.text():>16} %{result.seconds[kind] * 1e6:10.2f} µs a decision"
        )
    print(f"  recommend chose {result.best} in {seconds:.0f} s; the optimal gain is {gain:,.1f}", flush=True)


def lost_sales():
    problem = problems.Inventory(lead_time=6)
    print(f"\nLost sales: the target is {LOST_SALES_TARGET} a period, found in under 120 s")
    result, seconds = recommended(problem)
    for kind, runs in result.items():
        print(f"  {kind:<10}{result.names[kind]:<34}{runs.estimate().text():>16}")
    count = min(2 * result[result.best].replications, 2000)
    runs = op.simulate(problem, result.policy, count, seed=SEED + 1, horizon=1200, record="cost")
    cost = op.Estimate.of(runs.paths["cost"][:, 200:].mean(axis=1))
    print(f"  recommend chose {result.best} in {seconds:.0f} s; run again, it costs {cost} a period", flush=True)


if __name__ == "__main__":
    for case in sys.argv[1:] or ["S8", "S17", "S20", "lost-sales"]:
        lost_sales() if case == "lost-sales" else storage(case)
