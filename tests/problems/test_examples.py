import pytest


def test_loss_illustrations(run_example):
    oracle, plots = run_example("loss_illustrations.py", "--rows", "300")
    assert len(oracle) == 6
    assert oracle["Squared error"] == pytest.approx(4, abs=0.4)
    assert plots == {"illustration_losses", "illustration_regression", "illustration_classification"}


def test_rare_disease_referral(run_example):
    costs, plots = run_example("rare_disease_referral.py", "--patients", "4000")
    assert costs["clairvoyant"] < costs["TaskForest on the costs"] < costs["refer none"] < costs["refer all"]
    assert plots == {"referral_pathway", "referral_thresholds"}


def test_electricity_nomination(run_example):
    costs, plots = run_example("electricity_nomination.py", "--rows", "2000")
    assert 0 < costs["oracle"] < costs["TaskForest"] < costs["squared-error forest"]
    assert plots == {"nomination"}


def test_forecast_production(run_example):
    costs, plots = run_example("forecast_production.py", "--rows", "1000", "--repeats", "2")
    assert costs["oracle"] < costs["TaskForest"] < 0.6 * costs["squared-error forest"]
    assert plots == {"production"}


def test_navigation_and_cliff(run_example):
    values, plots = run_example("navigation_and_cliff.py", "--episodes", "1000")
    for cost in ("navigation cost", "cliff reward"):
        assert 1 <= values[f"{cost}, Q-learning"] / values[f"{cost}, optimal"] < 1.1
    assert plots == {"navigation", "cliff"}


def test_production_with_storage(run_example):
    costs, plots = run_example("production_with_storage.py", "--points", "18", "--budget", "2000", "--days", "15")
    assert costs["task-driven forecast"] < 0.1 * costs["agnostic forecast"]
    assert plots == {"storage_model_1", "storage_model_2", "storage_days"}


def test_object_on_rule(run_example):
    greedy, plots = run_example("object_on_rule.py", "--replications", "300")
    assert greedy["0.050"] < greedy["0.000"] < greedy["0.250"] < greedy["0.150"]
    assert plots == {"rule_phases", "rule_visits"}


def test_inventory_lead_time(run_example):
    optimal, plots = run_example("inventory_lead_time.py", "--longest", "1", "--periods", "30")
    assert (optimal["0"], optimal["1"]) == pytest.approx((3.28, 4.04), abs=0.005)
    assert plots == {"inventory_costs", "inventory_orders"}
