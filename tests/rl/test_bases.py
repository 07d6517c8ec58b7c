import numpy as np
import pytest

import optant as op
from optant.rl.bases import LinearBasis, RadialBasis

RNG = np.random.default_rng(0)
SPACES = {"x": op.Real(40, 400), "y": op.Real(-1, 1)}
STATES = {"x": RNG.uniform(40, 400, 50), "y": RNG.uniform(-1, 1, 50)}


def bumps(x, low, high, points, overlap):
    centres = np.linspace(low, high, points)
    squared_bandwidth = (centres[1] - centres[0]) ** 2 / (2 * np.log(1 / (2 * overlap)))
    return np.exp(-0.5 * (x[:, None] - centres) ** 2 / squared_bandwidth)


def test_radial_features_are_products_of_gaussians():
    wanted = np.einsum("ni,nj->nij", bumps(STATES["x"], 40, 400, 8, 0.3), bumps(STATES["y"], -1, 1, 3, 0.3))
    plain = RadialBasis({"y": 3}, overlap=0.3, normalize=False).over(SPACES)(STATES)
    assert plain == pytest.approx(wanted.reshape(50, 24))
    assert RadialBasis({"y": 3}, 0.3).over(SPACES)(STATES) == pytest.approx(plain / plain.sum(axis=1, keepdims=True))


def test_polynomial_features_span_the_powers_and_no_more():
    x, y = STATES["x"] / 400, STATES["y"]
    matrix = LinearBasis(2).over(SPACES)(STATES)
    powers = np.column_stack([x**0, x, y, x * x, x * y, y * y])
    assert matrix.shape == (50, 6)
    assert matrix @ np.linalg.lstsq(matrix, powers)[0] == pytest.approx(powers)


def test_each_choice_has_its_own_columns():
    features = LinearBasis(1).over({"meal": op.Choice(["am", "pm"]), "x": op.Real(0, 2)})
    matrix = features({"meal": np.array(["pm", "am"]), "x": np.array([2.0, 0.5])})
    assert matrix.tolist() == [[0, 0, 1, 1], [1, -0.5, 0, 0]]
    with pytest.raises(ValueError, match="noon"):
        features({"meal": np.array(["noon"]), "x": np.ones(1)})


def test_vectors_and_short_ranges():
    features = RadialBasis(5).over({"cell": op.Integer(0, 2, shape=2)})
    assert features.size == 9
    assert features({"cell": np.array([[0, 2], [2, 1]])}).argmax(axis=1).tolist() == [2, 7]


def test_own_features_take_what_they_name():
    features = LinearBasis(features=lambda y: [1, y**3]).over(SPACES)
    assert features(STATES) == pytest.approx(np.column_stack([np.ones(50), STATES["y"] ** 3]))
    with pytest.raises(ValueError, match="returned nan in column 0"):
        LinearBasis(features=lambda y: np.where(y > 0, y, np.nan)).over(SPACES)(STATES)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: RadialBasis(overlap=0.5), "below 0.5"),
        (lambda: RadialBasis({"z": 3}).over(SPACES), "'z'"),
        (lambda: RadialBasis().over({"x": op.Real(0, np.inf)}), "needs a range"),
        (lambda: RadialBasis().over({"x": op.Real(0, 1, shape=9)}), "the limit"),
        (lambda: LinearBasis(features=lambda x: x.sum()).over(SPACES), "must return shape"),
    ],
)
def test_bad_settings(make, message):
    with pytest.raises(ValueError, match=message):
        make()
