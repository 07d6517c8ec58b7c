"""Table 7.1 of Logé's thesis (2021) beside our policies, all on fresh noise, and a policy for each of 30 patients."""

import itertools
import time

import numpy as np

import optant as op
from optant import problems

ADULTS = ("adult#001", "adult#002", "adult#003")
PUBLISHED = {"Table 7.1, rule": (0.884, 0.964, 0.715), "Table 7.1, Q-learning": (0.909, 0.966, 0.703)}
TARGETS = {"thesis": (0.92, 0.968, 0.745), "standard": (0.975, 0.986, 0.979)}
REPLICATIONS, FRESH_SEED = 100, 2021


def tuned_rule(problem):
    """The standard rule's three settings from a grid, as the thesis chose them."""
    grid = itertools.product(np.geomspace(3, 30, 60), np.geomspace(5, 1000, 16), (90, 110, 130, 150, 200))
    rules = [problems.BolusRule(*settings) for settings in grid]
    return rules[problem.score_rules(rules, 2, seed=0).mean(axis=1).argmax()]


def policies(problem):
    if problem.scenario == "thesis":
        baseline = {"published rule": problems.BolusRule.published(problem.patient)}
    else:
        baseline = {"patient's own rule": problems.BolusRule()}
    return baseline | {
        "tuned rule": tuned_rule(problem),
        "fixed doses": problems.search_doses(problem, seed=0, fixed=True).policy,
        "Q-learning": problems.learn_doses(problem, seed=0).policy,
        "policy search": problems.search_doses(problem, seed=0).policy,
    }


def scores(problem):
    return {
        name: op.simulate(problem, policy, REPLICATIONS, FRESH_SEED).estimate("score")
        for name, policy in policies(problem).items()
    }


def print_table(scenario):
    columns = [scores(problems.Insulin(adult, scenario=scenario)) for adult in ADULTS]
    ours = {name: [column[name] for column in columns] for name in columns[0]}
    print(f"{f'Mean score, {scenario} scenario':<32}" + "".join(f"{adult:>11}" for adult in ADULTS))
    for name, row in ((PUBLISHED if scenario == "thesis" else {}) | ours | {"target": TARGETS[scenario]}).items():
        print(f"  {name:<30}" + "".join(f"{score:11.4f}" for score in row), flush=True)


def time_all_patients():
    start = time.perf_counter()
    found = {name: problems.search_doses(problems.Insulin(name), seed=0, n_jobs=1) for name in problems.Patient.names()}
    seconds = time.perf_counter() - start
    worst = min(found, key=lambda name: found[name].score)
    failing = [name for name, search in found.items() if search.failed]
    print(f"A policy for each of {len(found)} patients, on one thread: {seconds:.1f} s (target: 60)")
    print(f"  lowest score: {found[worst].score:.4f}, {worst}; with a failure: {', '.join(failing) or 'none'}")


if __name__ == "__main__":
    for scenario in TARGETS:
        print_table(scenario)
    time_all_patients()
