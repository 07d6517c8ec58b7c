import numpy as np
import pytest

from optant.supervised import TaskForest, TaskTree


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def pinball():
    """The loss whose best decision is the 0.9 quantile."""
    return lambda decision, y: np.maximum(0.9 * (y - decision), 0.1 * (decision - y))


@pytest.fixture(params=["tree", "forest"])
def learner(request):
    """Makes either estimator, seeded and without subsampling, so that both have exact answers."""
    if request.param == "tree":
        return lambda loss, **settings: TaskTree(loss, random_state=0, **settings)
    return lambda loss, **settings: TaskForest(loss, n_estimators=5, max_samples=None, random_state=0, **settings)
