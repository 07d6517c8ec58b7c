import pytest


def test_hotel_rooms(run_example):
    revenue, plots = run_example("hotel_rooms.py", "--rooms", "8", "--days", "6", "--replications", "150")
    assert revenue["fixed price"] < revenue["optimal"] == pytest.approx(revenue["sell out"], rel=0.1)
    assert plots == {"hotel_revenue", "hotel_prices"}


def test_clinical_trial(run_example):
    earned, plots = run_example("clinical_trial.py", "--patients", "16", "--replications", "300")
    assert earned["fixed size"] < earned["optimal"]
    assert plots == {"trial_earnings", "trial_invitations"}


def test_shortest_path(run_example):
    costs, plots = run_example("shortest_path.py", "--side", "3", "--replications", "200")
    assert max(costs["optimal"], costs["rerouting"]) < costs["planned route"]
    assert plots == {"path_costs", "path_traffic"}


def test_ad_click(run_example):
    profits, plots = run_example("ad_click.py", "--hours", "12", "--replications", "50")
    assert profits["always 1"] < profits["shaded value"]
    assert plots == {"ad_leaderboard", "ad_profits", "ad_learning"}
