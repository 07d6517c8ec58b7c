import re
import runpy
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "headline_tests.py"


@pytest.fixture
def run_example(tmp_path, monkeypatch):
    # In the first test one headline always wins a click and the other never. In the second all are alike.
    (tmp_path / "clicks").write_text(",0,1,2\na,500,0,0\nb,10,10,10\nc,0,0,0\n")
    (tmp_path / "impressions").write_text(",0,1,2\na,500,500,0\nb,100,100,100\nc,0,0,0\n")

    def run(*names):
        monkeypatch.setattr("sys.argv", ["headline_tests.py", *(str(tmp_path / name) for name in names)])
        runpy.run_path(str(EXAMPLE), run_name="__main__")

    return run


def test_the_gain_is_nearly_all_that_hindsight_offers(run_example, capsys):
    run_example("clicks", "impressions")
    printed = capsys.readouterr().out
    assert "2 tests, 1,300 impressions" in printed
    assert re.search(r"even split: +530\n", printed)
    assert 495 <= int(re.search(r"gains (\d+) clicks", printed)[1]) < 500


def test_swapped_files_are_refused(run_example, capsys):
    with pytest.raises(SystemExit):
        run_example("impressions", "clicks")
    assert "are the files swapped?" in capsys.readouterr().err
