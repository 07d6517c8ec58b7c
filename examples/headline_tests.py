"""How many more clicks would Thompson sampling have won than Upworthy's evenly split headline tests?

    python examples/headline_tests.py upworthy_clicks.csv upworthy_impressions.csv

The files come from the Upworthy Research Archive (Matias and Munger, CC BY 4.0), reshaped to a row per test: its
name, then a column per headline, padded with zeros. Each test becomes a Bernoulli problem at its observed click
rates, with its impressions as the horizon. Observed rates differ more than true ones, which flatters any policy
that adapts; the interval covers the simulation's luck alone.
"""

import argparse

import numpy as np
import pandas as pd
from scipy import stats

import optant as op
from optant import bandits, beliefs


def read_tests(clicks_path, impressions_path):
    """One problem per test that showed any headline."""
    clicks, impressions = (pd.read_csv(path, index_col=0) for path in (clicks_path, impressions_path))
    if not (clicks.index.equals(impressions.index) and clicks.columns.equals(impressions.columns)):
        raise ValueError("the two files must list the same tests and headlines, in the same order")
    if not ((clicks >= 0) & (clicks <= impressions)).all(axis=None):
        raise ValueError("each count of clicks must lie between 0 and its impressions: are the files swapped?")
    return [
        bandits.Bernoulli(clicked[shown > 0] / shown[shown > 0], horizon=shown.sum())
        for clicked, shown in zip(clicks.to_numpy(), impressions.to_numpy(), strict=True)
        if shown.any()
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("clicks")
    parser.add_argument("impressions")
    parser.add_argument("--replications", type=int, default=8, help="of each test; at least 2")
    arguments = parser.parse_args()
    if arguments.replications < 2:
        parser.error("an interval needs at least 2 replications")
    try:
        tests = read_tests(arguments.clicks, arguments.impressions)
    except (OSError, ValueError) as error:
        parser.error(str(error))

    # The expected clicks of an even split are known exactly. Those of a run are the best headline's less its regret.
    policy = bandits.Thompson(beliefs.Beta())
    even_split = sum(test.horizon * np.mean(test.means) for test in tests)
    best = sum(test.horizon * max(test.means) for test in tests)
    regrets = np.array(
        [op.simulate(test, policy, arguments.replications, seed).regret for seed, test in enumerate(tests)]
    )

    gain = best - regrets.mean(axis=1).sum() - even_split
    margin = stats.t.ppf(0.975, regrets.size - len(tests)) * np.linalg.norm(stats.sem(regrets, axis=1))
    print(f"{len(tests):,} tests, {sum(test.horizon for test in tests):,} impressions")
    print(f"Expected clicks of an even split:        {even_split:12,.0f}")
    print(f"Always the best headline, in hindsight:  {best:12,.0f}")
    print(f"Thompson sampling gains {gain:,.0f} clicks ({gain / even_split:.1%})", end="")
    print(f", 95% interval {gain - margin:,.0f} to {gain + margin:,.0f}")


if __name__ == "__main__":
    main()
