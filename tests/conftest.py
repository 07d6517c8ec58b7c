import matplotlib
import pytest
from hypothesis import settings

from optant._core import support

matplotlib.use("Agg")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture
def at_each_simd_level():
    """Returns a function that lists what `compute()` gives at every SIMD level of this processor."""

    def run(compute):
        results = []
        for level in support.simd_levels():
            support.use_simd_level(level)
            results.append(compute())
        return results

    yield run
    support.use_simd_level(support.simd_levels()[-1])
