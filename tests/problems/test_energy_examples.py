import re
import runpy
from pathlib import Path

import matplotlib
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run_example(tmp_path, monkeypatch, capsys):
    """Returns the last number on each printed line, by the line's label, and the names of the plots."""
    monkeypatch.setitem(matplotlib.rcParams, "savefig.dpi", 30)

    def run(name, *options):
        monkeypatch.setattr("sys.argv", [name, *options, "--out", str(tmp_path)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        lines = re.findall(r"^(\S.*?)  .*?(-?[\d.]+)$", capsys.readouterr().out, re.MULTILINE)
        return {label: float(number) for label, number in lines}, {plot.stem for plot in tmp_path.glob("*.png")}

    return run


def test_energy_storage(run_example):
    savings, plots = run_example("energy_storage.py", "--hours", "14", "--replications", "8")
    assert min(savings[learning] for learning in ("none", "passive", "active")) > 0
    assert plots == {"energy_hours", "energy_learning"}


def test_pricing_excitation(run_example):
    lost, plots = run_example("pricing_excitation.py", "--periods", "20", "--budget", "1000")
    assert lost.keys() == {"no excitation", "tuned excitation"}
    assert min(lost.values()) > 0
    assert plots == {"pricing_paths"}
