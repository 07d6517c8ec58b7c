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
        monkeypatch.setattr("sys.argv", [name, *options, "--out", str(tmp_path / "new" / "plots")])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        lines = re.findall(r"^ *(\S.*?)  .*?(-?[\d.]+)$", capsys.readouterr().out, re.MULTILINE)
        return {label: float(number) for label, number in lines}, {plot.stem for plot in tmp_path.rglob("*.png")}

    return run
