import re
import runpy
from pathlib import Path

import matplotlib


def test_each_method_comes_within_the_thesis_s_margin_of_the_optimum(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(matplotlib.rcParams, "savefig.dpi", 30)
    monkeypatch.setattr("sys.argv", ["run_in.py", "--replications", "3000", "--out", str(tmp_path)])
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "run_in.py"), run_name="__main__")
    means = {name: float(mean) for name, mean in re.findall(r"^  (.*?)  +([\d.]+)$", capsys.readouterr().out, re.M)}
    # All meet the same patients, so the gaps are far more precise than the means.
    for name in ("discretised model", "kernel model", "neural network", "forest"):
        assert means["optimum"] - means[name] < 0.015 * 783.7
    assert means["optimum"] - means["always act"] > 40
    assert len(list(tmp_path.glob("run_in_*.png"))) == 3
