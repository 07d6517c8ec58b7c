import numpy as np
import pytest
from scipy.sparse.csgraph import dijkstra

import optant as op
from optant.problems import Cliff, Navigation


@pytest.mark.parametrize("one_way", [False, True])
@pytest.mark.parametrize("name", [int, "place {}".format, lambda k: (int(k) // 5, int(k) % 5)])
def test_values_are_shortest_distances(one_way, name):
    rng = np.random.default_rng(1)
    lengths = np.triu(rng.uniform(1, 9, (25, 25)) * (rng.random((25, 25)) < 0.25), 1)
    roads = {(name(a), name(b)): lengths[a, b] for a, b in np.argwhere(lengths)}
    problem = Navigation(roads, start=name(0), goal=name(22), one_way=one_way)
    distances = dijkstra(lengths.T, directed=one_way, indices=22)
    assert np.isinf(distances).any() == one_way
    best = op.solve(problem)
    for place in np.flatnonzero(np.isfinite(distances)):
        assert best.value(place=name(place)) == pytest.approx(distances[place], abs=1e-4)
    assert op.simulate(problem, best.policy, 2, seed=0).mean == pytest.approx(distances[0])


def test_traffic_scales_each_road_apart():
    problem = Navigation({("a", "b"): 3, ("b", "c"): 4, ("a", "c"): 8}, start="a", goal="c", traffic_sd=0.2)
    totals = op.simulate(problem, op.solve(problem).policy, 20_000, seed=0).total
    assert (totals.mean(), totals.std()) == pytest.approx((7, 0.2 * 5), abs=0.03)


def test_the_way_back_may_have_its_own_length():
    uphill = Navigation({("foot", "top"): 9, ("top", "foot"): 2}, start="foot", goal="top")
    assert op.solve(uphill).initial_value == pytest.approx(9)
    assert op.solve(uphill.replace(start="top", goal="foot")).initial_value == pytest.approx(2)


@pytest.mark.parametrize("discount", [1, 0.99])
def test_without_slips_the_walk_takes_thirteen_steps_along_the_edge(discount):
    value = op.solve(Cliff(slip=0).replace(discount=discount)).initial_value
    assert value == pytest.approx(-sum(discount**step for step in range(13)), abs=1e-4)


def test_a_slippery_cliff_against_value_iteration():
    rows, columns, slip = 4, 7, 0.2

    def worth(values, row, column):
        row, column = min(max(row, 0), rows - 1), min(max(column, 0), columns - 1)
        return values[0, 0] - 100 if row == 0 and 0 < column < columns - 1 else values[row, column] - 1

    values = np.zeros((rows, columns))
    for _ in range(150):
        for r, c in np.ndindex(rows, columns):
            moves = [worth(values, *cell) for cell in ((r + 1, c), (r - 1, c), (r, c + 1), (r, c - 1))]
            values[r, c] = 0 if (r, c) == (0, columns - 1) else (1 - slip) * max(moves) + slip * sum(moves) / 4
    best = op.solve(Cliff(rows=rows, columns=columns, slip=slip))
    np.testing.assert_allclose(best.values, values, atol=1e-3)
    assert best.policy.act(row=1, column=1) == "up"
