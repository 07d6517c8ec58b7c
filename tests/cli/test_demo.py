import re

from matplotlib.image import imread
from typer.testing import CliRunner

from optant.cli import main


def test_each_policy_beats_the_obvious_one_and_is_plotted(tmp_path):
    finished = CliRunner().invoke(main, ["demo", "--out", str(tmp_path / "plots"), "--replications", "2000"])
    assert finished.exit_code == 0, finished.output
    gains = [int(gain) for gain in re.findall(r": (-?\d+)%", finished.output)]
    assert len(gains) == 4
    assert min(gains) >= 5
    for name in ("restaurant", "battery", "bandits"):
        assert imread(tmp_path / "plots" / f"{name}.png").std() > 0.05


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    finished = CliRunner().invoke(main, ["demo", "--out", str(tmp_path / "file" / "plots")])
    assert finished.exit_code == 2
    assert "cannot make the folder" in finished.output
