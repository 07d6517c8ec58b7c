"""The loss decides what a good prediction is: the two illustrations of section 1.1 of Logé's 2021 thesis.

python examples/loss_illustrations.py --out plots
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from optant.problems import NoisyCurve, TwoDiscs
from optant.supervised import TaskForest
from optant.support.figures import COLOURS, new_figure

ERRORS = {"squared": "Squared error", "quantile": "Pinball loss at 0.25", "signed": "Error that depends on y's sign"}
FALSE_POSITIVE_COSTS = (0.1, 1, 10)
SHADE = "#CFE6F5"


def learn(problem, rows, title, bounds=None):
    """Fits a forest, and prints its loss on new rows beside the oracle's."""
    train, test = problem.sample(rows, seed=0), problem.sample(10 * rows, seed=1)
    model = TaskForest(problem.loss, bounds=bounds, decisions=problem.decisions, min_samples_leaf=20, random_state=0)
    model.fit(*train)
    learned, best = (problem.mean_loss(decide(test.X), test) for decide in (model.predict, problem.oracle))
    print(f"{title:<34}{learned:>10.3f}{best:>10.3f}")
    return train, model


def plot_losses():
    figure, panels = new_figure(len(ERRORS))
    y, prediction = np.meshgrid(*[np.linspace(-8, 8, 200)] * 2)
    for axes, (error, title) in zip(panels, ERRORS.items(), strict=True):
        losses = NoisyCurve(error).loss(prediction.ravel(), y.ravel()).reshape(y.shape)
        figure.colorbar(axes.pcolormesh(y, prediction, losses, cmap="cividis"), label="loss")
        axes.set(title=title, xlabel="y", ylabel="prediction")
    return figure


def plot_regression(rows):
    figure, panels = new_figure(len(ERRORS))
    grid = pd.DataFrame({"x": np.linspace(-10, 10, 400)})
    for axes, (error, title) in zip(panels, ERRORS.items(), strict=True):
        problem = NoisyCurve(error)
        (X, y, _), model = learn(problem, rows, title, bounds=(-10, 10))
        axes.plot(X["x"], y, ".", color="0.75", markersize=3, label="data")
        axes.plot(grid["x"], model.predict(grid), color=COLOURS[0], label="TaskForest")
        axes.plot(grid["x"], problem.oracle(grid), "--", color=COLOURS[1], label="oracle")
        axes.set(title=title, xlabel="x", ylabel="y, and its prediction", ylim=(-11, 11))
    panels[0].legend(loc="upper left")
    return figure


def plot_classification(rows):
    figure, panels = new_figure(len(FALSE_POSITIVE_COSTS), height=5.2)
    x1, x2 = np.meshgrid(*[np.linspace(-20, 20, 200)] * 2)
    grid = pd.DataFrame({"x1": x1.ravel(), "x2": x2.ravel()})
    for axes, cost in zip(panels, FALSE_POSITIVE_COSTS, strict=True):
        problem, title = TwoDiscs(false_positive=cost), f"A false positive costs {cost}"
        (X, y, _), model = learn(problem, rows, title)
        axes.pcolormesh(x1, x2, model.predict(grid).reshape(x1.shape), cmap=ListedColormap(["w", SHADE]), clim=(0, 1))
        axes.contour(x1, x2, problem.chance(grid).reshape(x1.shape), [0.5], colors="k", linestyles="--", linewidths=1)
        points = [
            axes.plot(*X[y == label].to_numpy().T, marker, color=colour, markersize=3, label=f"y = {label}")[0]
            for label, marker, colour in ((0, ".", "0.6"), (1, "x", COLOURS[1]))
        ]
        axes.set(title=f"{title}, a false negative 1", xlabel="x1", ylabel="x2")
    keys = [Patch(color=SHADE, label="TaskForest decides 1"), Line2D([], [], c="k", ls="--", label="the two discs")]
    figure.legend(handles=points + keys, loc="outside lower center", ncols=4, markerscale=2)
    return figure


def main(rows, out):
    out.mkdir(parents=True, exist_ok=True)
    print(f"{'Mean loss on new rows':<34}{'TaskForest':>10}{'oracle':>10}")
    plot_losses().savefig(out / "illustration_losses.png")
    plot_regression(rows).savefig(out / "illustration_regression.png")
    plot_classification(rows).savefig(out / "illustration_classification.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=2000, help="the rows to learn from")
    parser.add_argument("--out", type=Path, default=Path("plots"), help="the folder for the plots")
    main(**vars(parser.parse_args()))
