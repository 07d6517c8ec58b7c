"""Simulated days a second on one thread, beside simglucose in the same run.

    python -m benchmarks.glucose [PYTHON]

simglucose pins an old Gymnasium, so it needs an environment of its own: pip install simglucose "setuptools<80".
PYTHON, by default SIMGLUCOSE_PYTHON, is that environment's interpreter. Without one, only optant is timed.
"""

import argparse
import json
import os
import subprocess

import numpy as np

from benchmarks.timing import Timed, race, report
from optant.problems import Insulin, MealPlan

PATIENT = "adult#001"
MEALS = {6: 50, 12: 60, 15: 15, 20: 80}
CARB_RATIO = 10.0

# One day of the same patient, meals and doses. Only the steps are timed.
RIVAL = f"""
import json, time, warnings
from datetime import datetime
warnings.simplefilter("ignore")
from simglucose.actuator.pump import InsulinPump
from simglucose.controller.base import Action
from simglucose.patient.t1dpatient import T1DPatient
from simglucose.sensor.cgm import CGMSensor
from simglucose.simulation.env import T1DSimEnv
from simglucose.simulation.scenario import CustomScenario

patient = T1DPatient.withName({PATIENT!r})
meals = CustomScenario(datetime(2020, 1, 1), {list(MEALS.items())})
env = T1DSimEnv(patient, CGMSensor.withName("Dexcom", seed=1), InsulinPump.withName("Insulet"), meals)
basal, step, levels = patient._params.u2ss * patient._params.BW / 6000, env.reset(), []
start = time.perf_counter()
for _ in range(480):
    step = env.step(Action(basal=basal, bolus=step.info["meal"] / {CARB_RATIO}))
    levels.append(float(step.info["bg"]))
print(json.dumps([time.perf_counter() - start, levels]))
"""


def rival_day(python: str) -> Timed:
    printed = subprocess.run([python, "-c", RIVAL], stdout=subprocess.PIPE, check=True).stdout
    return Timed(*json.loads(printed.splitlines()[-1]))


def rules(ratios: np.ndarray, slope: float) -> np.ndarray:
    return np.array([[[0, ratio, slope, 140]] * len(MEALS) for ratio in ratios])


def check_score(levels: list[float]) -> None:
    theirs = np.mean(1 - (4.0955978 * (np.log(np.clip(levels, 40, 350)) ** 0.4937448 - 2.1495359)) ** 2)
    ours = Insulin(PATIENT, 1, meals=MEALS).score_rules(rules(np.array([CARB_RATIO]), 0), 1, seed=0).item()
    print(f"One day's score: {ours:.5f}, and {theirs:.5f} in simglucose")
    assert abs(ours - theirs) < 1e-3


def main(python: str | None, rounds: int) -> None:
    fixed = Insulin(PATIENT, 45, meals=MEALS)
    varied = MealPlan(list(MEALS), list(MEALS.values()), time_spread=30, size_spread=0.2, miscount=0.1)
    random = Insulin(PATIENT, 45, meals=varied)
    workloads = {
        "1,024 rules, one meal plan": (fixed, 1024, 1),
        "64 rules, one meal plan": (fixed, 64, 1),
        "1 rule, 1,024 runs of a plan": (fixed, 1, 1024),
        "1 rule, 128 runs of random meals": (random, 1, 128),
        "256 rules, 4 runs of random meals": (random, 256, 4),
    }

    def job(problem, count, replications):
        table = rules(np.linspace(CARB_RATIO, 1.3 * CARB_RATIO, count), 0.01)
        return lambda: problem.score_rules(table, replications, seed=0, n_jobs=1)

    ours = race(*(job(*workload) for workload in workloads.values()), rounds=rounds)
    rival = None
    if python:
        rival = min((rival_day(python) for _ in range(rounds)), key=lambda day: day.seconds)
        check_score(rival.answer)
    for name, timed in zip(workloads, ours, strict=True):
        # A failed episode would stop early, and flatter the rate.
        assert timed.answer.min() > 0.8
        day = Timed(timed.seconds / (45 * timed.answer.size))
        rate = f"{1 / day.seconds:,.0f} days a second"
        if rival:
            report(name, day, rival, "simglucose, one day", rate)
        else:
            print(f"{name:<38}{rate}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("python", nargs="?", default=os.environ.get("SIMGLUCOSE_PYTHON"))
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    main(options.python, options.rounds)
