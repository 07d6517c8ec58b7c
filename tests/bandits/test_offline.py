"""Evaluation from logs, against formulas, simulated truth and the Open Bandit Dataset."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeRegressor

import optant as op
from optant import bandits, beliefs
from optant.bandits.offline.ridge import leave_folds_out, standardised

OPEN_BANDIT = Path(__file__).parents[3] / "shared" / "data" / "bandits"
METHODS = ["value", "doubly_robust", "snips", "ips", "replay"]
MEANS = np.array([0.2, 0.5, 0.7])
SKEWED = np.array([0.6, 0.3, 0.1])


def draw(chances, rng):
    return (chances.cumsum(axis=-1)[..., :-1] < rng.random((*chances.shape[:-1], 1))).sum(axis=-1)


def coin_log(rows, seed, chances=SKEWED, means=MEANS):
    rng = np.random.default_rng(seed)
    arms = rng.choice(len(means), rows, p=chances)
    return pd.DataFrame({"arm": arms, "reward": 1.0 * (rng.random(rows) < means[arms]), "probability": chances[arms]})


def context_log(rows, seed, noise_sd=0.5):
    """Arm 0 pays -x and arm 1 pays x, so the best policy earns E|x| = 1/2. The log prefers the wrong arm."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, rows)
    second = special.expit(-1.5 * x)
    arms = 1 * (rng.random(rows) < second)
    rewards = (2 * arms - 1) * x + noise_sd * rng.normal(size=rows)
    return pd.DataFrame({"x": x, "arm": arms, "reward": rewards, "probability": np.where(arms, second, 1 - second)})


def adaptive_logs(count, rows):
    """A softmax of the means so far, ever sharper, so that the poor arms' chances fade."""
    rng, each = np.random.default_rng(0), np.arange(count)
    pulls, sums = np.ones((count, 3)), np.full((count, 3), 0.5)
    steps = []
    for step in range(rows):
        chances = special.softmax(step**0.4 * sums / pulls, axis=1)
        arms = draw(chances, rng)
        rewards = rng.random(count) < MEANS[arms]
        pulls[each, arms] += 1
        sums[each, arms] += rewards
        steps.append([arms, rewards, chances[each, arms]])
    return [pd.DataFrame(log, columns=["arm", "reward", "probability"]) for log in np.transpose(steps, (2, 0, 1))]


def check_against(truth, policy, logs, unbiased=METHODS, **options):
    """No bias shows, and the intervals cover. That of `value` is also not much wider than it must be."""
    results = [bandits.evaluate(policy, log, seed=seed, **options) for seed, log in enumerate(logs)]
    for method in METHODS:
        estimates = [getattr(result, method) for result in results]
        low, high = np.transpose([estimate.interval() for estimate in estimates])
        assert np.sum((low <= truth) & (truth <= high)) >= stats.binom.ppf(0.002, len(results), 0.95), method
        if method in unbiased:
            assert abs(np.mean(estimates) - truth) < 3.5 * stats.sem(estimates), method
    values = [result.value for result in results]
    assert np.median([value.stderr for value in values]) < 1.5 * np.std(values)


def test_the_formulas():
    log, chances = coin_log(500, 0), np.array([0.1, 0.2, 0.7])
    weights = chances[log.arm] / log.probability
    result = bandits.evaluate(chances, log, seed=0)
    assert result.ips == pytest.approx(np.mean(weights * log.reward))
    assert result.snips == pytest.approx(np.average(log.reward, weights=weights))
    assert result.effective_rows == pytest.approx(weights.sum() ** 2 / np.sum(weights**2))
    assert result.value == pytest.approx(log.groupby("arm").reward.mean() @ chances, abs=2e-3)
    assert bandits.evaluate(2, log).replay == pytest.approx(log.reward[log.arm == 2].mean())
    assert tuple(result.table(0.9).loc["ips", ["mean_low", "mean_high"]]) == result.ips.interval(0.9)


def test_fixed_chances_on_a_skewed_log():
    chances = [0.1, 0.3, 0.6]
    check_against(MEANS @ chances, chances, (coin_log(400, seed) for seed in range(200)))


def test_rare_clicks():
    means = np.array([0.02, 0.01, 0.015])
    check_against(0.015, 2, (coin_log(1000, seed, means=means) for seed in range(200)))


@pytest.mark.parametrize(("policy", "truth"), [(0, 0.2), (bandits.Uniform(), MEANS.mean())])
def test_logs_of_a_policy_that_was_learning(policy, truth):
    check_against(truth, policy, adaptive_logs(150, 600), unbiased=["value", "doubly_robust", "ips"])


def test_a_function_of_the_context():
    logs = (context_log(400, seed) for seed in range(40))
    check_against(0.5, lambda x: 1 * (x > 0), logs, model=LinearRegression())


def test_a_right_model_repairs_wrong_probabilities():
    result = bandits.evaluate(1, context_log(5000, 0, 0.1), probability=0.5, context="x", seed=0)
    assert result.ips < -0.15
    assert result.doubly_robust == pytest.approx(0, abs=0.03)


def test_a_model_that_memorises_never_sees_the_row_that_it_predicts():
    """On its own rows it would leave no error to correct, or to count in the interval."""
    logs = (coin_log(300, seed).assign(noise=np.arange(300.0)) for seed in range(40))
    check_against(0.5, 1, logs, context="noise", model=DecisionTreeRegressor())


def test_text_and_gaps_in_the_context():
    log = context_log(2000, 0, 0.05)
    log = log.assign(side=np.where(log.x > 0, "right", "left"), gappy=log.x.where(np.arange(2000) % 9 > 0))
    informed, blind = (bandits.evaluate(1, log, context=names, seed=0).value for names in (["side", "gappy"], []))
    assert informed.stderr < 0.75 * blind.stderr
    assert abs(informed) < 3 * informed.stderr


@pytest.mark.parametrize(
    "policy", [bandits.Greedy(), bandits.Thompson(beliefs.Beta()), bandits.ExploreThenCommit(), bandits.EXP3()]
)
def test_a_learning_policy_on_a_skewed_log_earns_what_it_would_live(policy):
    truth = op.simulate(bandits.Bernoulli(MEANS, horizon=20), policy, 100_000, seed=0).measures["total"].mean() / 20
    check_against(truth, policy, (coin_log(3000, seed) for seed in range(50)), horizon=20)


def test_runs_fill_the_log():
    result = bandits.evaluate(bandits.UCB1(), coin_log(20_000, 0), seed=0)
    assert result.horizon == 100
    assert 18 <= result.runs <= 21
    assert repr(result) == repr(bandits.evaluate(bandits.UCB1(), coin_log(20_000, 0), seed=0))


def test_a_linear_policy_learns_the_context():
    result = bandits.evaluate(bandits.LinUCB(0.5), context_log(20_000, 0), context=["x"], seed=0)
    assert 0.45 < result.value < 0.52
    assert 0.43 < result.replay < 0.53


def offer_log(rows, seed):
    """The best arm is on offer in half of the rows."""
    rng = np.random.default_rng(seed)
    stocked = rng.random(rows) < 0.5
    arms = rng.integers(2 + stocked)
    offers = [("a", "b", "c") if flag else ("a", "b") for flag in stocked]
    columns = {"reward": 1.0 * (rng.random(rows) < MEANS[arms]), "probability": 1 / (2 + stocked), "available": offers}
    return pd.DataFrame({"arm": np.array(list("abc"))[arms], **columns, "stocked": stocked, "always": True})


def test_only_the_arms_on_offer_are_chosen(tmp_path):
    log = offer_log(20_000, 0)
    result = bandits.evaluate({"a": 0.25, "c": 0.75}, log, seed=0)
    assert abs(result.value - (0.2 + 0.575) / 2) < 3 * result.value.stderr
    log.to_csv(tmp_path / "log.csv")
    flags = {"a": "always", "b": "always", "c": "stocked"}
    for same, options in [(tmp_path / "log.csv", {}), (log, {"available": flags})]:
        assert bandits.evaluate({"a": 0.25, "c": 0.75}, same, seed=0, **options).value == pytest.approx(result.value)
    learned = bandits.evaluate(bandits.ExploreThenCommit(30), log, horizon=2000, seed=0)
    assert learned.value == pytest.approx((0.5 + 0.7) / 2, abs=0.04)
    with pytest.raises(ValueError, match="where it was not on offer"):
        bandits.evaluate("c", log)


def test_rewards_that_never_came_are_not_zeros_unless_the_user_says_so():
    def lossy(seed):
        log = coin_log(600, seed)
        return log.assign(reward=log.reward.mask(np.arange(600) % 4 < log.arm))

    check_against(MEANS.mean(), bandits.Uniform(), map(lossy, range(100)))
    log = coin_log(600, 0)
    clicks = log.assign(reward=log.reward.where(log.reward > 0))
    assert bandits.evaluate(1, clicks, missing_reward=0, seed=0).value == bandits.evaluate(1, log, seed=0).value
    with pytest.raises(ValueError, match="missing_reward=0"):
        bandits.evaluate(1, clicks)


def test_every_way_to_give_a_policy_agrees():
    log = context_log(200, 0).set_axis(np.arange(200) + 7)
    best = 1 * (log.x > 0)
    table = pd.DataFrame({1: best, 0: 1 - best})
    ways = [best, best.tolist(), table, table[[0, 1]].to_numpy(), lambda x: {0: x <= 0, 1: x > 0}, lambda x: x > 0]
    ways.append(lambda x: pd.DataFrame({0: x <= 0, 1: x > 0}))
    assert np.ptp([bandits.evaluate(way, log, context=[], seed=0).value for way in ways]) < 1e-12
    ways = [1, {1: 1}, [0, 1], pd.Series({1: 1.0, 0: 0.0}), lambda: 1]
    assert np.ptp([bandits.evaluate(way, log, seed=0).value for way in ways]) < 1e-12


def test_choices_that_the_log_never_made_widen_the_interval():
    """Where x > 0 the log shows only arms 0 and 1, and arm 2 pays 1 there but 0 elsewhere."""
    rng = np.random.default_rng(0)
    hidden = rng.random(5000) < 0.3
    arms = rng.integers(3 - hidden)
    log = pd.DataFrame({"arm": arms, "reward": 1.0 * (arms == 0), "probability": 1 / (3 - hidden)})
    result = bandits.evaluate(2, log, seed=0)
    assert result.uncovered == pytest.approx(0.25, abs=0.05)
    assert result.value.interval()[1] > 0.2


@pytest.mark.skipif(not OPEN_BANDIT.is_dir(), reason="the real tables are not beside the checkout")
def test_the_open_bandit_dataset():
    names = {"arm": "item_id", "reward": "click", "probability": "propensity_score", "seed": 0}
    own, other = (
        bandits.evaluate(bandits.Uniform(), pd.read_csv(OPEN_BANDIT / f"obd_{name}.csv.gz"), **names)
        for name in ("random", "thompson")
    )
    assert [own.ips, own.snips, own.replay] == pytest.approx([0.0038] * 3)
    assert [other.ips, other.snips] == pytest.approx([0.00236, 0.00233], abs=5e-6)
    assert all(other.table().mean_low < 0.0038)
    assert all(other.table().mean_high > 0.0038)


LOG = coin_log(300, 0).assign(x=1.0)


def damaged(column, value):
    return LOG.assign(**{column: LOG[column].astype(object).mask(LOG.index == 5, value)})


@pytest.mark.parametrize(
    ("policy", "log", "options", "message"),
    [
        (1, damaged("probability", 0), {}, "row 5 has 0.0"),
        (1, damaged("probability", None), {}, "row 5 has nan"),
        (1, damaged("probability", 30), {}, "row 5 has 30"),
        (1, damaged("reward", np.inf), {}, "row 5 has inf"),
        (1, damaged("reward", "yes"), {}, "'reward' must hold numbers"),
        (1, damaged("arm", None), {}, "Row 5 of the log has no arm"),
        (1, LOG.drop(columns="probability"), {}, "no column 'probability'"),
        (1, LOG[:0], {}, "at least 2 rows"),
        (1, LOG, {"probability": 1.0}, "no chance of being logged"),
        (1, LOG, {"context": "reward"}, "not known before"),
        (1, LOG, {"model": LinearRegression()}, "nothing to predict from"),
        (1, LOG, {"model": LogisticRegression(), "context": "x"}, "must be a scikit-learn regressor"),
        (1, LOG, {"available": "x"}, "must list the arms on offer"),
        (1, LOG.assign(available=[[0, 1]] * 300), {"arms": range(3)}, "not among those on offer"),
        (3, LOG, {}, "arm 3, which is not among the log's arms: 0, 1, 2"),
        (bandits.Uniform(), LOG, {"arms": range(4)}, "25% of the policy's choices go to arms, such as 3"),
        (bandits.UCB1(), LOG, {"arms": range(4)}, "would try 3"),
        (bandits.UCB1(), LOG, {}, "about 30 steps"),
        (bandits.UCB1(), LOG, {"horizon": 200}, "falls short of the horizon"),
        (bandits.UCB1(), damaged("reward", 7), {}, "run from 0 to 7"),
        (bandits.UCB1, LOG, {}, r"write UCB1\(\)"),
        ([0.5, 0.6, 0.1], LOG, {}, "sum to 1"),
        (object(), LOG, {}, "policy must be a bandit policy, an arm"),
        ([0.5, 0.5], LOG, {}, r"shape \(2,\)"),
        (LOG.arm[::-1], LOG, {}, "index is not the log's"),
        (lambda reward: reward, LOG, {}, "names 'reward', which it cannot be given"),
    ],
)
def test_what_cannot_be_answered_is_refused(policy, log, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        bandits.evaluate(policy, log, **options)


def test_the_default_model_is_ridge_regression_on_the_other_folds():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(200, 3)) @ [[1, 1, 0], [0, 1, 0], [0, 0, 9]]
    targets = 1e6 + features @ [1, -2, 0.1] + 0.01 * rng.normal(size=200)
    columns = standardised(features)
    first = leave_folds_out(columns, targets, np.split(np.arange(200), 4))[0]
    plain = LinearRegression().fit(columns.T[50:], targets[50:])
    assert first == pytest.approx([plain.intercept_, *plain.coef_], abs=2e-3)
    assert np.abs(leave_folds_out(columns, rng.normal(size=200), np.split(np.arange(200), 4))[:, 1:]).mean() < 0.05


def test_the_default_model_narrows_the_interval_and_keeps_it_honest():
    check_against(0.5, lambda x: 1 * (x > 0), (context_log(400, seed, 0.1) for seed in range(100)))
    result = bandits.evaluate(lambda x: 1 * (x > 0), context_log(400, 0, 0.1), seed=0)
    assert result.value.stderr < 0.4 * result.ips.stderr


@pytest.mark.parametrize("per_arm", [True, False])
def test_an_agents_log_is_read_as_it_is(per_arm, tmp_path):
    """An arm pays its slope times x. Arm "1" is often away, and a fifth of the rewards never come."""
    rng, slopes = np.random.default_rng(0), {"up": 1.0, "1": 0.0, "down": -1.0}
    agent = bandits.Agent(bandits.Uniform(), list(slopes), features=["x"], per_arm=per_arm, log=True, seed=0)
    for step, x in enumerate(rng.uniform(-1, 1, 3000)):
        context = [x] if per_arm else [[slope * x] for slope in slopes.values()]
        choice = agent.choose(available=["up", "down"] if step % 2 else None, context=context)
        if step % 5:
            agent.update(choice.id, slopes[choice.arm] * x + 0.05 * rng.normal())
    agent.log().to_csv(tmp_path / "log.csv", index=False)

    def best(x=None, contexts=None):
        return np.where((x if per_arm else contexts[:, 0, 0]) > 0, "up", "down")

    for log in (agent.log(), tmp_path / "log.csv"):
        for model in (None, LinearRegression()):
            result = bandits.evaluate(best, log, model=model, seed=0)
            assert result.value == pytest.approx(0.5, abs=0.015)
            assert result.value.stderr < 0.007
            assert result.missing_rewards == 600
        assert 0.45 < bandits.evaluate(bandits.LinUCB(0.1), log, horizon=150, seed=0).value < 0.52


def test_one_wild_context_does_not_ruin_the_estimate():
    log = context_log(2000, 0)
    wild = log.assign(x=log.x.mask(log.index == 4, 500))
    sound, spoiled = (bandits.evaluate(1, each, context="x", seed=0).value for each in (log, wild))
    assert (spoiled.mean, spoiled.stderr) == pytest.approx((sound.mean, sound.stderr), abs=0.003)


def test_equal_rewards_give_no_interval():
    assert bandits.evaluate(1, LOG.assign(reward=0.1)).table().stderr.isna().all()


def test_labels_of_mixed_kinds():
    mixed = LOG.assign(arm=[[0, "one", (2, 2)][arm] for arm in LOG.arm])
    assert bandits.evaluate((2, 2), mixed, seed=0).value == pytest.approx(bandits.evaluate(2, LOG, seed=0).value)


@pytest.mark.parametrize("policy", [bandits.UCB1(), bandits.Boltzmann(), bandits.SuccessiveRejects()])
def test_a_learning_policy_with_changing_offers_earns_what_it_would_live(policy):
    problem = bandits.Bernoulli(MEANS, horizon=30, available=[1, 1, 0.5])
    truth = op.simulate(problem, policy, 20_000, seed=0).measures["total"].mean() / 30
    result = bandits.evaluate(policy, offer_log(30_000, 0), horizon=30, seed=0)
    assert abs(result.value - truth) < 3 * result.value.stderr < 0.02


def sloped_log(per_arm):
    """Arm "up" pays x and "down" pays -x, so the best policy earns 1/2."""
    rng = np.random.default_rng(0)
    agent = bandits.Agent(bandits.Uniform(), ["up", "down"], features=["x"], per_arm=per_arm, log=True, seed=0)
    for x in rng.uniform(-1, 1, 2000):
        choice = agent.choose(context=[x] if per_arm else [[x], [-x]])
        agent.update(choice.id, x if choice.arm == "up" else -x)
    return agent.log()


@pytest.mark.parametrize("per_arm", [True, False])
def test_an_agents_features_are_found_however_its_log_is_rearranged(per_arm):
    log = sloped_log(per_arm)
    expected = bandits.evaluate(bandits.Greedy(), log, seed=0).value.mean
    assert expected == pytest.approx(0.5, abs=0.06)
    with_outcome = log.copy()
    with_outcome.insert(4, "revenue", 3 * log["reward"])
    joined = pd.DataFrame({"id": log["id"], "user": 7}).merge(log)
    for changed in (with_outcome, joined, log.set_index("id"), log.sort_index(axis=1), log.drop(columns="available")):
        assert bandits.evaluate(bandits.Greedy(), changed, arms=["up", "down"], seed=0).value.mean == expected
    renamed = log.rename(columns={"reward": "spend"})
    assert bandits.evaluate(bandits.Greedy(), renamed, reward="spend", seed=0).value.mean == expected
    assert bandits.evaluate(bandits.Greedy(), log, context=[], seed=0).value.mean == pytest.approx(0, abs=0.06)


@pytest.mark.parametrize(("per_arm", "column"), [(True, "x"), (False, "contexts")])
def test_a_log_that_lost_its_context_is_refused(per_arm, column):
    with pytest.raises(ValueError, match=f"no column '{column}'"):
        bandits.evaluate(bandits.Greedy(), sloped_log(per_arm).drop(columns=column))


def test_large_contexts_are_whole_in_a_text_file(tmp_path):
    rng = np.random.default_rng(0)
    agent = bandits.Agent(bandits.Uniform(), 60, features=20, per_arm=False, log=True, seed=0)
    for context in rng.normal(size=(40, 60, 20)):
        choice = agent.choose(context=context)
        agent.update(choice.id, context[choice.arm, 0])
    agent.log().to_csv(tmp_path / "log.csv", index=False)
    chances = {arm: 1 / agent.log()["arm"].nunique() for arm in agent.log()["arm"]}
    held, read = (bandits.evaluate(chances, log, seed=0).value.mean for log in (agent.log(), tmp_path / "log.csv"))
    assert read == pytest.approx(held, rel=1e-9)
