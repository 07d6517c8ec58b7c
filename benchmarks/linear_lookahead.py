"""Linear lookaheads, against a call of `scipy.optimize.linprog` for each replication.

The rival's sparse matrices are written by hand and built once, off the clock. optant's time includes reading the
coefficients off the problem, and checking them. Every replication has a state, and so a forecast, of its own.
"""

import numpy as np
from scipy import sparse, stats
from scipy.optimize import linprog

import optant as op
from benchmarks.timing import race, report
from optant.policies import LinearModel, RollingHorizon

CAPACITY, RATE, EFFICIENCY, FADE = 30.0, 5.0, 0.9, 0.9
# The flows are wind to demand, store to demand, grid to demand, wind to store, grid to store and store to grid.
STORED = np.array([0, -1, 0, EFFICIENCY, EFFICIENCY, -1])
BOUGHT = np.array([0, 0, 1, 0, 1, -EFFICIENCY])
SERVED = np.array([1, EFFICIENCY, 1, 0, 0, 0])
WIND, CHARGED, DRAWN = np.array([[1.0, 0, 0, 1, 0, 0], [0, 0, 0, 1, 1, 0], [0, 1, 0, 0, 0, 1]])


def usual_price(t):
    return 40 + 15 * np.sin(2 * np.pi * t / 12)


def demand_at(t):
    return 6 + 3 * np.cos(2 * np.pi * t / 24)


PROBLEM = op.Problem(
    state={"level": op.Real(0, CAPACITY), "wind": op.Real(0, 10), "excess": op.Real(-100, 100)},
    decision={"flows": op.Real(0, 20, shape=(6,))},
    noise={"shock": stats.norm(0, 3)},
    initial={"level": 15.0, "wind": 5.0, "excess": 0.0},
    transition={
        "level": lambda level, flows: level + flows @ STORED,
        "wind": lambda wind: 5 + FADE * (wind - 5),
        "excess": lambda excess, shock: FADE * excess + shock,
    },
    cost=lambda excess, flows, t: (usual_price(t) + excess) * (flows @ BOUGHT),
    horizon=1000,
)
MODEL = LinearModel(
    constraints={
        "wind": lambda flows, wind: flows @ WIND - wind,
        "charging": lambda flows: flows @ CHARGED - RATE,
        "drawing": lambda flows: flows @ DRAWN - RATE,
        "empty": lambda flows, level: flows @ DRAWN - level,
        "full": lambda next_level: next_level - CAPACITY,
    },
    equalities=lambda flows, t: flows @ SERVED - demand_at(t),
)


def by_linprog(state, steps, presolve):
    """Solves a row, with its `first` flows if given. A step's variables are its flows and next level."""
    rows = len(state["level"])
    each, before, after = sparse.eye(steps), sparse.eye(steps, k=-1), np.eye(7)[6]
    limits = np.pad([WIND, CHARGED, DRAWN, DRAWN], ((0, 0), (0, 1)))
    at_most = (sparse.kron(each, limits) - sparse.kron(before, np.outer([0, 0, 0, 1], after))).tocsc()
    equal = (sparse.kron(each, [[*SERVED, 0], [*-STORED, 1]]) - sparse.kron(before, np.outer([0, 1], after))).tocsc()
    bounds = np.tile([(0, 20)] * 6 + [(0, CAPACITY)], (steps, 1))
    times = np.arange(steps)
    costs = np.kron(usual_price(times) + np.outer(state["excess"], FADE**times), [*BOUGHT, 0])
    ceilings, totals = np.tile([0, RATE, RATE, 0], (rows, steps)), np.zeros((rows, 2 * steps))
    ceilings[:, ::4], totals[:, ::2] = 5 + np.outer(state["wind"] - 5, FADE**times), demand_at(times)
    ceilings[:, 3] = totals[:, 1] = state["level"]
    options = {"presolve": presolve}

    def solved(row, first=None):
        limits = bounds if first is None else np.vstack([np.column_stack([first, first]), bounds[6:]])
        return linprog(costs[row], at_most, ceilings[row], equal, totals[row], limits, options=options)

    return solved


def contest(rows, steps):
    generator = np.random.default_rng(0)
    state = {
        "level": generator.uniform(0, CAPACITY, rows),
        "wind": generator.uniform(0, 10, rows),
        "excess": generator.normal(0, 7, rows),
    }
    policy = RollingHorizon(PROBLEM, steps, linear=MODEL)
    usual, unpresolved = by_linprog(state, steps, True), by_linprog(state, steps, False)
    ours, *rivals = race(
        lambda: policy.act(**state, t=0),
        lambda: [usual(row).fun for row in range(rows)],
        lambda: [unpresolved(row).fun for row in range(rows)],
        rounds=2,
    )
    # Plans may tie, so the check is that our first flows leave the best cost within reach.
    reached = [unpresolved(row, ours.answer[row]).fun for row in range(rows)]
    for rival, name in zip(rivals, ("linprog", "linprog, no presolve"), strict=True):
        np.testing.assert_allclose(reached, rival.answer, rtol=1e-7, atol=1e-6)
        note = f"{rows / ours.seconds:,.0f} decisions a second"
        report(f"storage, {steps} steps ahead, {rows:,} rows", ours, rival, name, note)


if __name__ == "__main__":
    contest(1000, 24)
    contest(300, 6)
    contest(300, 96)
