import itertools

import numpy as np
import pytest

import optant as op
from optant.problems import StorageBenchmark

# From a separate dynamic program over the six flows: the optimum from (level, wind, price) = (0, 4, 30).
OPTIMA = {
    "S5": 16199.7074,
    "S6": 16740.8687,
    "S7": 18026.9531,
    "S8": 19018.1847,
    "S9": 19153.8736,
    "S10": 18949.9496,
    "S11": 18883.9049,
    "S12": 18851.1558,
    "S13": 16859.6614,
    "S14": 16681.4979,
    "S15": 16622.6949,
    "S16": 13747.1043,
    "S17": 13593.2371,
    "S18": 13542.8248,
    "S19": 18555.4314,
    "S20": 18359.1831,
    "S21": 18293.9211,
}


@pytest.mark.parametrize("name", OPTIMA)
def test_the_optimum_is_that_of_the_full_model(name):
    assert op.solve(StorageBenchmark(name)).initial_value == pytest.approx(OPTIMA[name], abs=1e-4)


@pytest.mark.parametrize(("t", "demand"), [(0, 3), (25, 0), (50, 3), (75, 7)])
def test_a_net_charge_earns_as_much_as_the_best_flows_with_that_net(t, demand):
    flows = np.array(list(itertools.product(range(8), *[range(6)] * 4))).T
    wind_used, wind_stored, bought, released, sold = flows
    inflow, outflow = wind_stored + bought, released + sold
    for level, wind in itertools.product([0, 2, 15, 27, 30], [1, 4, 7]):
        allowed = (wind_used + wind_stored <= wind) & (wind_used + released <= demand)
        allowed &= (inflow <= min(5, 30 - level)) & (outflow <= min(5, level))
        earned = 40 * (demand + sold - bought - (demand - wind_used - released))
        charges = np.arange(-min(5, level), min(5, 30 - level) + 1)
        best = [earned[allowed & (inflow - outflow == charge)].max() for charge in charges]
        assert StorageBenchmark().reward(level, wind, 40, charges, t).tolist() == best


def test_doing_nothing_earns_the_wind_that_meets_the_demand():
    problem = StorageBenchmark("S17")
    runs = op.simulate(problem, problem.do_nothing(), 20, seed=0, record=["wind", "price"])
    demand = np.floor(np.maximum(0, 3 - 4 * np.sin(2 * np.pi * np.arange(101) / 100)) + 1e-9)
    np.testing.assert_allclose(runs.total, (runs.paths["price"] * np.minimum(runs.paths["wind"], demand)).sum(axis=1))


@pytest.mark.parametrize("name", ["S4", 5, ["S5"]])
def test_an_unknown_name_is_refused(name):
    with pytest.raises(ValueError, match=r"no storage benchmark .* S5, S6"):
        StorageBenchmark(name)
