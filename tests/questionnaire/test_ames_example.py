import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd

EXAMPLE = str(Path(__file__).parents[2] / "examples" / "ames_questionnaire.py")


def test_the_example_finds_the_questions_that_set_the_price(tmp_path, monkeypatch, capsys):
    rng = np.random.default_rng(0)
    sales = pd.DataFrame(rng.random((400, 10)), columns=list(runpy.run_path(EXAMPLE)["QUESTIONS"]))
    sales["price"] = np.exp(11 + sales["area"] + sales["Lot.Area"] + rng.normal(0, 0.1, 400))
    sales.to_csv(tmp_path / "ames.csv")
    monkeypatch.setattr("sys.argv", [EXAMPLE, str(tmp_path / "ames.csv"), "--budget", "2"])
    runpy.run_path(EXAMPLE, run_name="__main__")
    printed = capsys.readouterr().out
    assert 0.08 < float(re.search(r"100 other houses: ([\d.]+)", printed)[1]) < 0.13
    assert printed.count("living area?") == printed.count("lot area?") == 2
