import runpy
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from scipy import stats

import optant as op
from optant import bandits
from optant.problems import Diabetes, Molecule

SMALL = Molecule(sites=[["H", "F"], ["H", "Cl", "OH"]], base=2, effect_sd=0.3, noise_sd=0.7)


def test_the_first_trial_of_a_diabetes_drug():
    problem = Diabetes()
    expected = [0.003906195953, 0.011520267099, 0.013273518815, 0.001608386216, 0.003306351638]
    assert problem.prior.knowledge_gradient() == pytest.approx(expected, rel=1e-9)
    first = op.simulate(problem, bandits.KnowledgeGradient(problem.prior), 8, seed=0, record="arm").paths["arm"][:, 0]
    assert {problem.names[arm] for arm in first} == {"secretagogue"}


def test_molecules_covary_by_the_substituents_that_they_share():
    parts = [{*name.split("/")} - {"H"} for name in SMALL.names]
    shared = np.array([[len(one & other) for other in parts] for one in parts])
    assert SMALL.names == ("H/H", "H/Cl", "H/OH", "F/H", "F/Cl", "F/OH")
    np.testing.assert_allclose(SMALL.prior.covariance, 0.09 * (1 + shared))
    np.testing.assert_allclose(SMALL.prior.mean, 2)


@pytest.mark.parametrize("problem", [Diabetes(), SMALL], ids=["diabetes", "molecule"])
def test_rewards_follow_the_prior_and_the_noise(problem):
    prior, arms = problem.prior, len(problem.names)
    in_turn = op.Rule(lambda t: t)
    rewards = op.simulate(problem, in_turn, 40_000, seed=0, horizon=arms, record="reward").paths["reward"]
    covariance = prior.covariance if problem is SMALL else np.diag(prior.variance)
    np.testing.assert_allclose(rewards.mean(axis=0), prior.mean, atol=4 * stats.sem(rewards).max())
    np.testing.assert_allclose(np.cov(rewards.T), covariance + problem.noise_sd**2 * np.eye(arms), 0.02, 0.012)


@pytest.mark.parametrize("problem", [Diabetes(drugs={"a": (0, 1), "b": (1, 2)}), SMALL], ids=["diabetes", "molecule"])
def test_a_problem_is_saved_and_its_prior_is_not_shared(problem, tmp_path):
    op.save(problem, tmp_path / "problem.optant")
    assert op.load(tmp_path / "problem.optant") == problem == problem.replace()
    before = problem.prior.mean[0]
    problem.prior.update(0, 100.0)
    assert problem.prior.mean[0] == before


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Diabetes(drugs=["a", "b"]), TypeError, "drugs must be"),
        (lambda: Diabetes(drugs={}), ValueError, "from 1 to"),
        (lambda: Diabetes(drugs={"a": (0, -1)}), ValueError, "deviation of a must be above 0"),
        (lambda: Diabetes(noise_sd=0), ValueError, "noise_sd must be above 0"),
        (lambda: Molecule(sites=["H", "F"]), TypeError, "a list of names for each site"),
        (lambda: Molecule(sites=[["H", "H"]]), ValueError, "site 0 needs"),
        (lambda: Molecule(sites=[["H", "F"]] * 40), ValueError, "the limit is 100,000"),
    ],
)
def test_bad_arguments_are_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize(
    ("script", "size", "better", "worse"),
    [
        ("diabetes_drug.py", "--patients=3000", "knowledge gradient", "greedy"),
        ("molecule_search.py", "--replications=24", "knowledge gradient, linear", "at random"),
    ],
)
def test_the_examples_run(script, size, better, worse, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(matplotlib.rcParams, "savefig.dpi", 30)
    monkeypatch.setattr("sys.argv", [script, size, "--out", str(tmp_path)])
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / script), run_name="__main__")
    costs = {line.split("  ")[0]: float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()[1:]}
    assert costs[better] < costs[worse]
    assert len(list(tmp_path.glob("*.png"))) == 2
