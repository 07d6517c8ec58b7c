"""How much insulin at each meal, and when to eat? Chapter 7 of Logé's 2021 thesis, on a virtual patient.

python examples/insulin_dosing.py --patient adult#001 --out plots
"""

import argparse
from pathlib import Path

import optant as op
from optant import problems


def main(patient, days, scenario, generations, rounds, plans, replications, out):
    print("This is for research, and not for treatment.")
    problem = problems.Insulin(patient, days, scenario=scenario)
    found = problems.search_meals(problem, plans, seed=0, generations=generations)
    policies = {
        "standard rule": problems.BolusRule.published(patient) if scenario == "thesis" else problems.BolusRule(),
        "fixed doses": problems.search_doses(problem, seed=0, fixed=True, generations=generations).policy,
        "Q-learning": problems.learn_doses(problem, seed=0, rounds=rounds).policy,
        "policy search": found.own.policy,
    }
    runs = {name: op.simulate(problem, policy, replications, 1, record="trace") for name, policy in policies.items()}
    other_meals = problem.replace(meals=found.meals)
    runs["best meal plan"] = op.simulate(other_meals, found.policy, replications, 1, record="trace")

    print(problems.glucose_indicators(runs).round(3).to_string())
    print(f"\nThe best of {len(found.plans)} meal plans: {'; '.join(found.meals.labels)}")
    print(f"Mean score of {patient} over {days} days")
    for name, run in runs.items():
        print(f"  {name:<18}{run.estimate('score'):.4f}")
    out.mkdir(parents=True, exist_ok=True)
    problems.plot_glucose(runs).savefig(out / "insulin_glucose.png")
    problems.plot_doses(problem, policies).savefig(out / "insulin_doses.png")
    found.plot().savefig(out / "insulin_meal_plans.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--patient", default="adult#001", help="adult, adolescent or child, #001 to #010")
    parser.add_argument("--days", type=int, default=45, help="the length of an episode")
    parser.add_argument("--scenario", choices=("standard", "thesis"), default="standard", help="thesis: adults 1 to 3")
    parser.add_argument("--generations", type=int, default=100, help="of each search for doses")
    parser.add_argument("--rounds", type=int, default=8, help="of Q-learning")
    parser.add_argument("--plans", type=int, default=100, help="the meal plans to draw")
    parser.add_argument("--replications", type=int, default=20, help="the fresh episodes to score the policies on")
    parser.add_argument("--out", type=Path, default=Path("plots"), help="the folder for the plots")
    main(**vars(parser.parse_args()))
