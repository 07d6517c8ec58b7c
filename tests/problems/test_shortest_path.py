import itertools
import math
import pickle

import numpy as np
import pytest

import optant as op
from optant.problems import Navigation, ShortestPath

FORK = {("home", "bridge"): 2, ("bridge", "work"): 1, ("home", "work"): 5}


def test_a_fork_by_hand():
    trip = ShortestPath(FORK, start="home", goal="work", one_way=True, jam_chance={("home", "bridge"): 0.25})
    best = op.solve(pickle.loads(pickle.dumps(trip)))
    assert trip.exits("home") == ["bridge", "work"]
    assert best.initial_value == pytest.approx(0.75 * 3 + 0.25 * 5)
    assert [best.policy.act(place="home", jammed=jams) for jams in ([0, 0], [1, 0])] == [0, 1]
    for rule, exact in [(trip.planned_route(), 0.75 * 3 + 0.25 * 9), (trip.rerouting(), 3.5)]:
        runs = op.simulate(trip, rule, replications=5000, seed=0)
        assert runs.mean == pytest.approx(exact, abs=4 * runs.stderr)


@pytest.mark.parametrize("seed", range(3))
def test_the_optimum_solves_the_equation_over_places(seed):
    rng = np.random.default_rng(seed)
    pairs = [(a, b) for a, b in itertools.combinations(range(6), 2) if b == a + 1 or rng.random() < 0.3]
    roads, chances = ({pair: rng.uniform(*span) for pair in pairs} for span in [(1, 5), (0, 0.7)])
    values = np.zeros(6)
    for _, place in itertools.product(range(60), range(5)):
        mine, total = [pair for pair in pairs if place in pair], 0
        for jams in itertools.product([0, 1], repeat=len(mine)):
            seen = list(zip(mine, jams, strict=True))
            chance = math.prod(chances[pair] if jam else 1 - chances[pair] for pair, jam in seen)
            total += chance * min(roads[pair] * (1 + 3 * jam) + values[sum(pair) - place] for pair, jam in seen)
        values[place] = total
    trip = ShortestPath(roads, start=0, goal=5, jam_chance=chances)
    assert op.solve(trip).initial_value == pytest.approx(values[0], rel=1e-5)


def test_without_jams_it_is_navigation_and_dead_ends_are_left_out():
    roads = FORK | {("home", "pier"): 1, ("pier", "sea"): 1, ("work", "home"): 1}
    ends = {"start": "home", "goal": "work", "one_way": True}
    trip = ShortestPath(roads, jam_chance=0, **ends)
    assert op.solve(trip).initial_value == pytest.approx(op.solve(Navigation(roads, **ends)).initial_value)
    with pytest.raises(ValueError, match="'pier' is on no way to the goal"):
        trip.exits("pier")


def test_a_road_that_a_place_lacks_is_not_feasible():
    trip = ShortestPath(FORK, start="bridge", goal="work", one_way=True)
    with pytest.raises(ValueError, match="not feasible"):
        op.simulate(trip, lambda: 1, replications=2, seed=0)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"jam_chance": 2}, "jam_chance must be at most 1"),
        ({"jam_chance": {("home", "sea"): 0.5}}, "not a key of roads"),
        ({"jam_factor": 0.5}, "jam_factor must be at least 1"),
        ({"goal": "sea"}, "is on no road"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        ShortestPath(FORK, **{"start": "home", "goal": "work"} | settings)


@pytest.mark.parametrize("weight", [0.01, 0.5, 1, 3])
@pytest.mark.parametrize(("jam_chance", "cost"), [(0, 5.1), (1, 20.4)])
def test_rerouting_does_not_circle_on_a_short_road(weight, jam_chance, cost):
    trip = ShortestPath({(0, 1): 0.1, (1, 2): 5}, start=0, goal=2, jam_chance=jam_chance)
    assert op.simulate(trip, trip.rerouting(weight), replications=2, seed=0).mean == pytest.approx(cost)
