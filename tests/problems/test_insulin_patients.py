import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from optant.problems import MealPlan, Patient, Pump, Sensor
from optant.problems.insulin.devices import as_pump, as_sensor
from optant.problems.insulin.meals import as_meal_plan
from optant.problems.insulin.patients import as_patient
from optant.problems.insulin.shipped import shipped_table

LOOSE = MealPlan(time_spread=20, size_spread=0.3, miscount=0.2, skip=0.1)


def test_the_fasting_state_is_the_one_that_the_table_lists():
    table = shipped_table("vpatient_params.csv")
    assert len(Patient.names()) == 30
    for name in Patient.names():
        listed = [table[name][f"x0_{k:2}"] for k in range(1, 14)]
        np.testing.assert_allclose(Patient.named(name).start, listed, rtol=1e-8)


def test_basal_rates_are_those_of_the_reference():
    rates = [Patient.named(f"adult#00{k}").basal for k in (1, 2, 3)]
    assert rates == pytest.approx([0.021123, 0.022826, 0.023755], abs=5e-7)


@pytest.mark.parametrize(
    ("read", "name", "nearest"),
    [(as_patient, "adult003", "adult#003"), (as_pump, "insulet", "Insulet"), (as_sensor, "Dexcomm", "Dexcom")],
)
def test_an_unknown_name_is_met_with_the_nearest(read, name, nearest):
    with pytest.raises(ValueError, match=f"Did you mean '{nearest}'"):
        read(name)


def test_a_patient_comes_from_a_table_a_row_or_a_file(tmp_path):
    table, child = Patient.table(), Patient.named("child#002")
    row = table[table.Name == "child#002"]
    row.to_csv(tmp_path / "one.csv", index=False, sep=";", decimal=",")
    assert Patient.from_table(table, "child#002") == child
    assert as_patient(row) == as_patient(row.iloc[0]) == as_patient(table.set_index("Name").loc["child#002"]) == child
    for path in (tmp_path / "one.csv", str(tmp_path / "one.csv")):
        assert as_patient(path).parameters == pytest.approx(child.parameters)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda row: row.drop(columns=["kabs", "CR"]), "lacks kabs, CR"),
        (lambda row: row.assign(BW=-70), "BW of patient 'adolescent#001' must be above 0"),
        (lambda row: row.assign(Vg=np.nan), "Vg of patient .* must be finite"),
        (lambda row: row.assign(kd="fast"), "kd of patient .* must be a number"),
        (lambda row: row.assign(b=1.0), "b of patient .* below 1"),
        (lambda row: pd.concat([row, row]), "has 2 patients: choose one"),
        (lambda row: pd.concat([row, row[["BW"]]], axis=1), "more than one column 'BW'"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(spoil, message):
    with pytest.raises((ValueError, TypeError), match=message):
        as_patient(spoil(Patient.table().head(1)))


def test_a_real_pump_rounds_the_dose_and_the_reference_pump_the_rate():
    np.testing.assert_allclose(Pump().bolus([0.02, 0.03, 5.126, 1000], 3), [0, 0.05, 5.15, 90])
    assert Pump().basal(0.0211227) == 0.0211227
    reference = Pump.named("Insulet", rounding="rate")
    assert reference.basal(Patient.named("adult#001").basal) == pytest.approx(0.021125, abs=1e-12)
    assert reference.bolus(5.12601, 3) == pytest.approx(5.126, abs=1e-12)
    # simglucose's rate while it covers 80 g with 8 units.
    assert reference.bolus(8, 3) / 3 + 0.021125 == pytest.approx(2.68779166667, abs=1e-8)
    assert Pump(increment=0).bolus(5.12601, 3) == 5.12601


def test_the_default_devices_are_the_tables_own():
    assert (Pump(), Sensor()) == (as_pump("Insulet"), as_sensor("Dexcom"))
    assert (as_sensor("Navigator").period, as_sensor("Navigator").low, as_pump("Cozmo").max_bolus) == (1, 32, 75)


def test_the_default_plan_repeats_the_meals_of_the_thesis():
    meals = MealPlan().draw(key=1, first=0, count=2, days=2)
    assert meals.minutes.tolist() == [[360, 720, 900, 1200, 1800, 2160, 2340, 2640]] * 2
    assert meals.grams.tolist() == meals.counted.tolist() == [[50, 60, 15, 80] * 2] * 2


def test_times_are_hours_or_clock_times_in_any_order():
    assert as_meal_plan({"19:10": 80, 7.5: 40}) == MealPlan(["07:30", 19 + 1 / 6], [40, 80])
    assert MealPlan(["19:10", 7.5], [80, 40]).labels == ["07:30, 40 g", "19:10, 80 g"]


def test_each_departure_follows_its_law_independently_of_the_others():
    meals = LOOSE.draw(key=5, first=0, count=4000, days=5)
    move, grams, counted = meals.minutes[:, ::4] % 1440 - 360, meals.grams[:, ::4], meals.counted[:, ::4]
    eaten = grams > 0
    assert eaten.mean() == pytest.approx(0.9, abs=0.008)
    assert not counted[~eaten].any()
    assert (move.mean(), move.std()) == pytest.approx((0, 20), abs=0.5)
    size, error = grams[eaten] / 50, counted[eaten] / grams[eaten]
    for factor, spread in ((size, 0.3), (error, 0.2)):
        assert (factor.mean(), factor.std()) == pytest.approx((1, spread), abs=0.008)
        assert stats.normaltest(np.log(factor)).pvalue > 0.001
    assert np.abs(np.corrcoef([move[eaten], size, error]) - np.eye(3)).max() < 0.03


def test_meals_keep_their_order_and_their_day_however_wide_the_spread():
    plan = MealPlan(["00:00", "00:20", "12:00", "23:40"], [10] * 4, time_spread=600)
    minutes = plan.draw(key=2, first=0, count=500, days=3).minutes
    assert np.diff(minutes).min() >= 15
    assert (minutes // 1440 == np.repeat(range(3), 4)).all()


def test_a_meal_depends_on_neither_the_block_nor_the_number_of_days():
    whole = LOOSE.draw(key=9, first=0, count=40, days=7)
    for part, repeated, full in zip(LOOSE.draw(9, 13, 5, 2), LOOSE.draw(9, 0, 6, 7, period=3), whole, strict=True):
        np.testing.assert_array_equal(part, full[13:18, :8])
        np.testing.assert_array_equal(repeated, full[[0, 1, 2, 0, 1, 2]])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: MealPlan([6], [-1]), "grams must be at least 0"),
        (lambda: MealPlan([6], [np.nan]), "grams must be finite"),
        (lambda: MealPlan([np.nan], [5]), "time must be finite"),
        (lambda: MealPlan([360], [5]), "an hour from 0 to below 24"),
        (lambda: MealPlan(["6:75"], [5]), "clock time"),
        (lambda: MealPlan([6, "06:00"], [5, 5]), "Two meals are at 06:00"),
        (lambda: MealPlan([6, 12]), "2 times and 4 grams"),
        (lambda: MealPlan([], []), "at least one meal"),
        (lambda: MealPlan(miscount=20), "miscount must be at most 1"),
        (lambda: Pump(increment=-1), "increment must be at least 0"),
        (lambda: Sensor(period=4), "period must be"),
    ],
)
def test_bad_meals_and_devices_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("thing", [LOOSE, Pump(0.1), Sensor.exact(), Patient.named("adult#002")])
def test_plans_devices_and_patients_can_be_restored(thing):
    assert type(thing).from_saved(thing.saved_state()) == pickle.loads(pickle.dumps(thing)) == thing


def test_no_meal_passes_the_plans_cap():
    meals = LOOSE.draw(key=3, first=0, count=5000, days=100)
    assert meals.grams.max() <= meals.counted.max() == LOOSE.most_grams
