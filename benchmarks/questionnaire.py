"""Table 9.4 of Logé's thesis with default settings and three questions, and the time of a fit beside a forest's.

    python -m benchmarks.questionnaire [FOLDER]

The folder, by default OPTANT_DATA, holds surveys/boston.csv, ames.csv, framingham.csv and spi.csv. Without one, only
the toy models run. Each figure is a mean over random splits, with its standard error.
"""

import argparse
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import roc_auc_score, root_mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeRegressor

from benchmarks.timing import race, report
from optant.problems import QuestionToy
from optant.questionnaire import Questionnaire

BUDGET = 3
AMES = [
    *("Overall.Qual", "area", "Year.Built", "Garage.Cars", "Total.Bsmt.SF"),
    *("Garage.Area", "X1st.Flr.SF", "Full.Bath", "Year.Remod.Add", "Lot.Area"),
]


@dataclass
class Case:
    """`data(seed)` gives X and y: a toy model draws new rows for each split, as in the thesis."""

    name: str
    data: Callable
    thesis: float | None = None
    metric: Callable = root_mean_squared_error
    train_share: float = 2 / 3
    settings: dict = field(default_factory=dict)


def toys() -> Iterator[Case]:
    def rows(model, questions=None):
        return lambda seed: QuestionToy(model, questions=questions).sample(6000, seed)[:2]

    yield Case("toy 1", rows(1), 0.87, roc_auc_score)
    yield Case("toy 2", rows(2), 0.37)
    yield Case("toy 3", rows(3), 1.57)
    yield Case("toy 3, 100 questions", rows(3, 100))


def surveys(folder: Path) -> Iterator[Case]:
    boston = pd.read_csv(folder / "boston.csv", index_col=0)
    yield Case("Boston", lambda _: (boston.drop(columns="medv"), boston["medv"]), 4.92)

    ames = pd.read_csv(folder / "ames.csv")
    price = np.log(ames["price"])
    yield Case("Ames", lambda _: (ames[AMES], 10 * (price - price.mean()) / price.std()), 4.56, train_share=3 / 4)

    heart = pd.read_csv(folder / "framingham.csv")
    disease = heart.pop("TenYearCHD")
    for name, known, thesis in (("CHD, five known", 5, 0.6912), ("CHD, one known", 1, 0.6238)):
        settings = {"known": heart.columns[:known].tolist(), "groups": {"blood pressure": ["sysBP", "diaBP"]}}
        yield Case(name, lambda _: (heart, disease), thesis, roc_auc_score, settings=settings)

    people = pd.read_csv(folder / "spi.csv").dropna(subset="health")
    yield Case("SPI, health", lambda _: (people.filter(like="q_"), people["health"]), settings={"task": "regression"})


def scores(case: Case, seed: int, baselines: bool) -> list[float]:
    X, X_test, y, y_test = train_test_split(*case.data(seed), train_size=case.train_share, random_state=seed)
    models = [Questionnaire(BUDGET, random_state=seed, **case.settings)]
    if baselines:
        models += [
            Questionnaire(BUDGET, planner="fixed", random_state=seed, **case.settings),
            DecisionTreeRegressor(max_depth=BUDGET, random_state=seed),
            RandomForestRegressor(50, min_samples_leaf=5, max_features=1 / 3, random_state=seed, n_jobs=-1),
        ]
    fitted = (model.fit(X, y) for model in models)
    return [
        case.metric(y_test, model.predict_proba(X_test)[:, 1] if hasattr(model, "classes_") else model.predict(X_test))
        for model in fitted
    ]


def print_table(cases: list[Case], splits: int, baselines: bool) -> None:
    titles = ["Questionnaire", "best fixed subset", "tree of depth 3", "forest, all questions"][: 4 if baselines else 1]
    print(f"{'':<28}{'thesis':>8}" + "".join(f"{title:>23}" for title in titles))
    for case in cases:
        results = pd.DataFrame([scores(case, seed, baselines) for seed in range(splits)])
        figures = "".join(f"{column.mean():14.4f} ± {column.sem():.4f}" for _, column in results.items())
        metric = "AUC" if case.metric is roc_auc_score else "RMSE"
        print(f"{case.name:<23}{metric:<5}{case.thesis or '':>8}{figures}", flush=True)


def time_fits(rounds: int) -> None:
    X, y, _ = QuestionToy(3, questions=100).sample(4000, 0)
    ours, alone, forest = race(
        lambda: Questionnaire(10, random_state=0).fit(X, y),
        lambda: Questionnaire(10, random_state=0, n_jobs=1).fit(X, y),
        lambda: RandomForestRegressor(random_state=0).fit(X, y),
        rounds=rounds,
    )
    X, y, _ = QuestionToy(3, questions=100).sample(4000, 1)
    for name, timed in (("fit 4,000 x 100, budget 10", ours), ("the same on one thread", alone)):
        errors = [root_mean_squared_error(y, model.answer.predict(X)) for model in (timed, forest)]
        report(name, timed, forest, "default random forest", "RMSE {:.3f} against {:.3f}".format(*errors))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path, default=os.environ.get("OPTANT_DATA"))
    parser.add_argument("--splits", type=int, default=30, help="0 leaves out the table")
    parser.add_argument("--rounds", type=int, default=2, help="of timing; 0 leaves it out")
    parser.add_argument("--baselines", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    if options.splits:
        real = surveys(options.folder / "surveys") if options.folder else []
        print_table([*toys(), *real], options.splits, options.baselines)
    if options.rounds:
        time_fits(options.rounds)
