"""Chapter 10 of Logé's thesis, against values from independent simulations."""

import math
import re
import runpy
from pathlib import Path

import matplotlib

# The chance of finding the best arm and the regret, each with its standard error.
# The regret of 284.74 is from 40,000 runs in plain NumPy. Exploring before each arm has had its turn gives 286.1.
EXPECTED = {
    "greedy": [(0.544, 0.005), (76.8, 0.9)],
    "0.545-greedy": [(0.950, 0.002), (284.74, 0.08)],
    "greedy, 5 of 11 on offer": [(0.951, 0.002), (37.1, 0.3)],
}


def test_limited_offers_make_greedy_explore(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(matplotlib.rcParams, "savefig.dpi", 30)
    monkeypatch.setattr("sys.argv", ["available_arms.py", "--replications", "5000", "--out", str(tmp_path)])
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "available_arms.py"), run_name="__main__")
    printed = capsys.readouterr().out
    for name, expected in EXPECTED.items():
        (line,) = re.findall(rf"^  {name}  .*", printed, re.M)
        for (value, stderr), (known, known_stderr) in zip(re.findall(r"(\S+) \+- (\S+)", line), expected, strict=True):
            assert abs(float(value) - known) < 3.5 * math.hypot(float(stderr), known_stderr)
    assert len(list(tmp_path.glob("available_arms_*.png"))) == 3
