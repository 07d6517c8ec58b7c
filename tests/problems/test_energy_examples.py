import numpy as np
import pandas as pd


def test_energy_storage(run_example):
    savings, plots = run_example("energy_storage.py", "--hours", "14", "--replications", "8")
    assert min(savings[learning] for learning in ("none", "passive", "active")) > 0
    assert plots == {"energy_hours", "energy_learning"}


def test_pricing_excitation(run_example):
    lost, plots = run_example("pricing_excitation.py", "--periods", "20", "--budget", "1000")
    assert lost.keys() == {"no excitation", "tuned excitation"}
    assert min(lost.values()) > 0
    assert plots == {"pricing_paths"}


def test_storage_variants_gives_losses_of_reward_as_positive(run_example, tmp_path):
    printed, plots = run_example("storage_variants.py", "--variants", "benchmark S8", "--budget", "100000")
    table = pd.read_csv(next(tmp_path.rglob("storage_variants.csv")))
    assert table["loss"].min() == 0 < table["loss"].max()
    assert len(printed) == len(table)
    assert plots == {"storage_variants"}


def test_battery_trading(run_example, tmp_path):
    hours = pd.date_range("2018-12-01", "2019-01-02 23:00", freq="h")
    prices = 50 - 15 * np.cos(np.pi * hours.hour / 6) + np.random.default_rng(0).normal(0, 5, len(hours))
    pd.DataFrame({"DA Price": prices}, hours).to_csv(tmp_path / "prices.csv")
    shares, plots = run_example("battery_trading.py", str(tmp_path / "prices.csv"), "--budget", "1200")
    assert shares.pop("perfect foresight") == 100
    assert len(shares) == 6
    assert all(0 < share <= 100 for share in shares.values())
    assert plots == {"battery_profits"}
