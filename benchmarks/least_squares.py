"""Recursive least squares beside padasip, river and statsmodels: a call for each row, and a whole series at once.

Times are for one row. Each contender starts afresh, and optant's time includes its rank-deficient first rows.
"""

import numpy as np
import padasip
import statsmodels.api as sm
from river.linear_model import BayesianLinearRegression

from benchmarks.timing import Timed, race, report
from optant.beliefs import RecursiveLeastSquares

ROWS = 5000


def make_series(n_features):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((ROWS, n_features))
    return X, X @ rng.standard_normal(n_features) + 0.1 * rng.standard_normal(ROWS)


def per_call(X, y):
    """Each contender takes rows in the form that suits it, made beforehand, and answers with its last prediction."""
    n_features = X.shape[1]
    arrays = list(zip(X, y.tolist(), strict=True))
    dicts = [(dict(enumerate(x.tolist())), target) for x, target in arrays]

    def ours():
        model = RecursiveLeastSquares(n_features)
        for x, target in arrays:
            model.update(x, target)
        return model.predict(X[-1])

    def with_padasip():
        model = padasip.filters.FilterRLS(n_features, mu=1.0, w="zeros")
        for x, target in arrays:
            model.adapt(target, x)
        return model.predict(X[-1])

    def with_river():
        model = BayesianLinearRegression()
        for x, target in dicts:
            model.learn_one(x, target)
        return model.predict_one(dicts[-1][0])

    contenders = {"optant": ours, "padasip": with_padasip, "river": with_river}
    return {name: (run, ROWS) for name, run in contenders.items()}, X[-1] @ np.linalg.lstsq(X, y)[0]


def per_series(X, y):
    """Each contender computes every row's prior error, and answers with that of one row that all of them reach."""
    n_features = X.shape[1]
    dicts = [(dict(enumerate(x.tolist())), target) for x, target in zip(X, y.tolist(), strict=True)]
    # statsmodels keeps several covariance matrices for each row, which slows it on a long, wide series.
    short = {4: ROWS, 16: 1500, 64: 500}[n_features]
    checked = short - 1

    def ours():
        return RecursiveLeastSquares(n_features).update_many(X, y)[checked]

    def with_padasip():
        return padasip.filters.FilterRLS(n_features, mu=1.0, w="zeros").run(y, X)[1][checked]

    def with_river():
        model, errors = BayesianLinearRegression(), []
        for x, target in dicts:
            errors.append(target - model.predict_one(x))
            model.learn_one(x, target)
        return errors[checked]

    def with_statsmodels():
        return sm.RecursiveLS(y[:short], X[:short]).filter(return_ssm=True).forecasts_error[0, checked]

    contenders = {
        "optant": (ours, ROWS),
        "padasip": (with_padasip, ROWS),
        "river": (with_river, ROWS),
        "statsmodels": (with_statsmodels, short),
    }
    return contenders, y[checked] - X[checked] @ np.linalg.lstsq(X[:checked], y[:checked])[0]


def compare(workload, contenders, expected):
    per_row = {}
    results = race(*(run for run, _ in contenders.values()), rounds=5)
    for (name, (_, rows)), result in zip(contenders.items(), results, strict=True):
        # The rivals start from a prior, which pulls their answers a little.
        np.testing.assert_allclose(result.answer, expected, atol=1e-10 if name == "optant" else 0.05, err_msg=name)
        per_row[name] = Timed(result.seconds / rows)
    ours = per_row.pop("optant")
    best = min(per_row, key=lambda name: per_row[name].seconds)
    report(workload, ours, per_row[best], best)


if __name__ == "__main__":
    # Freeing a large block makes the allocator keep memory from then on, which spares statsmodels its page faults.
    np.ones(4_000_000)
    for n_features in (4, 16, 64):
        series = make_series(n_features)
        compare(f"per call, {n_features} features", *per_call(*series))
        compare(f"per series, {n_features} features", *per_series(*series))
