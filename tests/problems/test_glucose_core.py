"""The native glucose simulator, against simglucose 0.2.11's runs and against SciPy on the model's equations."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.integrate import odeint
from scipy.interpolate import CubicSpline

from optant._core import glucose
from optant.problems.insulin.patients import Patient

RUNS = json.loads(Path(__file__).with_name("simglucose_runs.json").read_text())
DEXCOM = (0.7, -0.5444, 15.9574, 1.6898, -5.47, 3)
PLAIN = {"patient": 0, "sensitivity": 1.0, "noise": 0.0}


def simulator_of(*names, **devices):
    patients = [Patient.named(name) for name in names]
    table = [[patient.parameters[symbol] for symbol in glucose.PARAMETERS] for patient in patients]
    starts = np.array([[*patient.start, 0, 0, 0, 0] for patient in patients])
    return glucose.Simulator(table, [patient.basal for patient in patients], **devices), starts


def slopes(x, _, p, bite, infusion, mass, sensitivity):
    q1, q2, qg, gp, gt, ip, action, i1, delayed, il, s1, s2, gs = x
    emptying = p.kmax
    if mass > 0:
        upper = np.tanh(5 * (q1 + q2 - p.b * mass) / (2 * mass * (1 - p.b)))
        lower = np.tanh(5 * (q1 + q2 - p.d * mass) / (2 * mass * p.d))
        emptying = p.kmin + (p.kmax - p.kmin) / 2 * (upper - lower + 2)
    liver = max(0, p.kp1 - p.kp2 * gp - p.kp3 * (p.Ib + sensitivity * (delayed - p.Ib)))
    return (
        1000 * bite - p.kmax * q1,
        p.kmax * q1 - emptying * q2,
        emptying * q2 - p.kabs * qg,
        liver + p.f * p.kabs * qg / p.BW - p.Fsnc - p.ke1 * max(0, gp - p.ke2) - p.k1 * gp + p.k2 * gt,
        p.k1 * gp - p.k2 * gt - (p.Vm0 + sensitivity * p.Vmx * action) * gt / (p.Km0 + gt),
        p.m1 * il - (p.m2 + p.m4) * ip + p.ka1 * s1 + p.ka2 * s2,
        p.p2u * (ip / p.Vi - p.Ib - action),
        p.ki * (ip / p.Vi - i1),
        p.ki * (i1 - delayed),
        p.m2 * ip - (p.m1 + p.m30) * il,
        6000 * infusion / p.BW - (p.ka1 + p.kd) * s1,
        p.kd * s1 - p.ka2 * s2,
        p.ksc * (gp - gs),
    )


def solved(patient, meals, mass_per_gram=1000):
    """Glucose at the end of each minute, for meals (grams, minutes, dose, sensitivity) at least 30 minutes apart."""
    p, x, mass, levels = SimpleNamespace(**patient.parameters), patient.start, 0, []
    for grams, minutes, dose, sensitivity in meals:
        mass = x[0] + x[1] if grams else mass
        for minute in range(30):
            bite = np.clip(grams - 5 * minute, 0, 5)
            mass += mass_per_gram * bite
            inputs = (p, bite, patient.basal + (dose / 3 if 3 <= minute < 6 else 0), mass, sensitivity)
            path = odeint(slopes, x, np.arange(2 if minute < 29 else minutes - 28), inputs, rtol=1e-8, atol=1e-6)
            x = path[-1]
            levels.extend(path[1:, -1] / p.Vg)
    return np.array(levels)


def traced(simulator, states, meals):
    traces = []
    for grams, minutes, dose, sensitivity in meals:
        given = PLAIN | {"grams": grams, "minutes": minutes, "dose": dose, "sensitivity": sensitivity}
        result = simulator.advance(states, **given, trace=True)
        states = result["states"]
        traces.append(result["trace"][0])
    return np.concatenate(traces)


def kovatchev(levels):
    return np.maximum(1 - (4.0955978 * (np.log(np.clip(levels, 40, 350)) ** 0.4937448 - 2.1495359)) ** 2, 0)


@pytest.mark.parametrize("name", RUNS)
def test_a_replay_follows_simglucose(name):
    grams, insulin = np.zeros(2880), np.zeros(2880)
    for minute, served in RUNS[name]["grams"]:
        grams[minute] = served
    for minute, rate in RUNS[name]["insulin_from"]:
        insulin[minute:] = rate
    simulator, starts = simulator_of(name)
    levels = simulator.replay(starts[0], grams, insulin)
    np.testing.assert_allclose(levels[::50], RUNS[name]["glucose_every_50_minutes"], atol=0.005)


@pytest.mark.parametrize("name", Patient.names())
def test_every_patient_follows_a_fine_solution(name):
    patient = Patient.named(name)
    meals = [(47, 301, 47 / patient.carb_ratio, 1.0), (12, 95, 0, 1.3), (68, 600, 60 / patient.carb_ratio, 0.8)]
    expected, levels = solved(patient, meals), traced(*simulator_of(name), meals)
    alive = np.logical_and.accumulate((expected >= 10) & (expected <= 600))
    assert alive.sum() > 200
    np.testing.assert_allclose(levels[alive], expected[alive], atol=0.1)


def test_the_legacy_stomach_adds_grams_to_milligrams():
    meals = [(50, 200, 4, 1.0), (70, 400, 6, 1.0)]
    levels = traced(*simulator_of("adult#002", legacy=True), meals)
    np.testing.assert_allclose(levels, solved(Patient.named("adult#002"), meals, mass_per_gram=1), atol=0.02)


@pytest.mark.parametrize("name", ["child#001", "adolescent#002", "adult#009"])
@pytest.mark.parametrize("dose", [30, 90, 225])
def test_an_overdose_is_followed_until_it_fails(name, dose):
    meals = [(140, 600, dose, 1.0)]
    expected, levels = solved(Patient.named(name), meals), traced(*simulator_of(name), meals)
    alive = np.logical_and.accumulate(expected >= 10)
    np.testing.assert_allclose(levels[alive], expected[alive], atol=0.25)
    assert np.isnan(levels[alive.sum() + 3 :]).all()


def test_fasting_is_steady_and_scores_every_minute():
    simulator, starts = simulator_of(*Patient.names())
    fasting = [Patient.named(name).parameters["Gb"] for name in Patient.names()]
    minutes = 1440 + np.arange(30)
    result = simulator.advance(starts, **PLAIN | {"patient": np.arange(30)}, grams=0, minutes=minutes, dose=0)
    np.testing.assert_allclose(result["glucose"], fasting, atol=1e-5)
    np.testing.assert_allclose(result["score"], minutes * kovatchev(fasting), rtol=1e-6)


def test_the_score_is_kovatchevs():
    levels = np.linspace(5, 700, 5000)
    np.testing.assert_allclose(glucose.score(levels), kovatchev(levels), atol=2e-7)


def test_a_failure_lasts_and_earns_nothing():
    simulator, starts = simulator_of("child#001")
    first = simulator.advance(starts[[0, 0]], **PLAIN, grams=[0, 900], minutes=900, dose=[50, 0])
    assert first["glucose"][0] < 10
    assert first["glucose"][1] > 600
    second = simulator.advance(first["states"], **PLAIN, grams=50, minutes=300, dose=1)
    assert second["failed"].tolist() == [1, 1]
    assert second["score"].tolist() == [0, 0]


def test_the_pump_rounds_and_limits_a_dose():
    simulator, starts = simulator_of("adult#001", increment=0.05, max_dose=9)
    result = simulator.advance(starts[[0] * 4], **PLAIN, grams=50, minutes=200, dose=[1.024, 1.0, 1.026, 40])
    np.testing.assert_allclose(result["delivered"], [1, 1, 1.05, 9])
    assert result["glucose"][0] == result["glucose"][1] > result["glucose"][2]


@pytest.mark.parametrize("minutes", [0, 1, 4, 7])
def test_a_meal_that_follows_at_once_loses_no_insulin(minutes):
    simulator, starts = simulator_of("adult#001")
    levels = traced(simulator, starts, [(20, minutes, 5, 1.0), (30, 400 - minutes, 0, 1.0)])
    assert levels[-1] == pytest.approx(traced(simulator, starts, [(50, 400, 5, 1.0)])[-1], abs=2)


@pytest.mark.parametrize(("count", "varied"), [(1, True), (19, True), (3, False), (37, False)])
def test_whole_episodes_equal_meal_by_meal_to_the_bit(count, varied, at_each_simd_level):
    rng, replications, meals = np.random.default_rng(count), 5, 8 if varied else 60
    simulator, starts = simulator_of("adult#001", "child#003", increment=0.05, max_dose=90)
    patient = rng.integers(0, 2, replications) * varied
    shape = (replications, meals)
    grams = rng.uniform(0, 80, shape) if varied else np.resize([40.0, 70], shape)
    minutes = rng.integers(0, 500, shape) if varied else np.resize([500, 940], shape)
    noise, sensitivity = rng.normal(0, 9, shape), rng.uniform(0.8, 1.2, shape)
    slot = np.r_[-1, np.arange(meals - 1) % 2]
    rules = rng.uniform([0, 12, 0, 100], [1, 30, 0.02, 160], (count, 2, 4))
    rules[1::9, :, 0] = 70

    expected = np.zeros((count, replications))
    for rule, total in zip(rules, expected, strict=True):
        now = simulator.advance(starts[patient], **PLAIN | {"patient": patient}, grams=0, minutes=0, dose=0)
        for k in range(meals):
            fixed, ratio, slope, target = rule[slot[k]]
            reading = np.clip(now["glucose"] + noise[:, k], 39, 600)
            dose = (slot[k] >= 0) * (fixed + grams[:, k] / ratio + slope * np.maximum(reading - target, 0))
            given = {"grams": grams[:, k], "minutes": minutes[:, k], "sensitivity": sensitivity[:, k]}
            now = simulator.advance(now["states"], patient=patient, dose=dose, noise=0, **given)
            total += now["score"]

    given = {"grams": grams, "minutes": minutes, "counted": grams, "sensitivity": sensitivity, "noise": noise}
    for threads in (1, 3):
        for result in at_each_simd_level(
            lambda threads=threads: simulator.run(
                rules, starts[patient], patient=patient, slot=slot, threads=threads, record=True, **given
            )
        ):
            np.testing.assert_array_equal(result["score"], expected)
            np.testing.assert_allclose(result["scores"].sum(axis=2), expected)
            assert result["failed"][1::9].all()


def test_sensor_noise_is_a_spline_through_its_knots():
    pacf, gamma, scale, delta, xi, _ = DEXCOM
    normals = np.random.default_rng(0).normal(size=121)
    levels = [normals[0]]
    for normal in normals[1:]:
        levels.append(pacf * (levels[-1] + normal))
    knots = xi + scale * np.sinh((np.array(levels) - gamma) / delta)
    held = np.arange(150) // 3 * 3
    expected = [CubicSpline(15 * np.arange(11), knots[k : k + 11])(held) for k in range(0, 120, 10)]
    noise = glucose.Sensor(*DEXCOM).noise_from(normals, np.arange(1800))
    np.testing.assert_allclose(noise, np.ravel(expected), atol=1e-7)


def test_keyed_noise_has_the_right_law_in_any_order(at_each_simd_level):
    pacf, gamma, scale, delta, xi, _ = DEXCOM
    sensor = glucose.Sensor(*DEXCOM)
    who, when = np.meshgrid(np.arange(8000), [0, 2985, 3000], indexing="ij")
    noise = sensor.noise(7, who, when, threads=2)
    levels = gamma + delta * np.arcsinh((noise - xi) / scale)
    spread = pacf / np.sqrt(1 - pacf**2)
    np.testing.assert_allclose(levels.std(axis=0), [1, spread, spread], rtol=0.03)
    np.testing.assert_allclose(np.corrcoef(levels.T)[1], [0, 1, pacf], atol=0.04)
    for some in at_each_simd_level(lambda: sensor.noise(7, who[:9].T, when[:9].T)):
        np.testing.assert_array_equal(some, noise[:9].T)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"dose": np.nan}, "dose"),
        ({"grams": -1}, "meal"),
        ({"minutes": -1}, "time between meals"),
        ({"patient": 1}, "no such patient"),
        ({"noise": [0, 0]}, "one a row"),
    ],
)
def test_bad_input_is_refused(wrong, message):
    simulator, starts = simulator_of("adult#001")
    with pytest.raises(ValueError, match=message):
        simulator.advance(starts, **PLAIN | {"grams": 50, "minutes": 60, "dose": 1} | wrong)


def test_a_patient_too_fast_for_the_scheme_is_refused():
    parameters = {**Patient.named("adult#001").parameters, "kabs": 5}
    with pytest.raises(ValueError, match="kabs"):
        glucose.Simulator([[parameters[symbol] for symbol in glucose.PARAMETERS]], [0.02])
