"""One live choose and update from Python, beside river, SMPyBandits, coba and MABWiser.

Each contender starts afresh and plays the same rewards, which are drawn beforehand, as are the contexts in the form
that suits it. The times are for one round, and include the loop. The mean rewards show that all of them learn.
"""

import contextlib
import io

import coba
import numpy as np
import scipy.special
from mabwiser.mab import MAB, LearningPolicy
from river import bandit, proba

from benchmarks.timing import Timed, race, report
from optant import bandits, beliefs

# SMPyBandits imports a name that SciPy has dropped, and prints as it loads.
scipy.special.btdtri = scipy.special.betaincinv
with contextlib.redirect_stdout(io.StringIO()):
    from SMPyBandits import Policies

ROUNDS = 2000


def with_optant(policy, rewards, contexts=None, **options):
    agent, total = bandits.Agent(policy, len(rewards[0]), seed=0, **options), 0
    if contexts is None:
        for paid in rewards:
            choice = agent.choose()
            agent.update(choice.id, reward := paid[choice.arm])
            total += reward
        return total
    for paid, context in zip(rewards, contexts, strict=True):
        choice = agent.choose(context=context)
        agent.update(choice.id, reward := paid[choice.arm])
        total += reward
    return total


def with_river(policy, rewards, contexts=None):
    arms, total = list(range(len(rewards[0]))), 0
    if contexts is None:
        for paid in rewards:
            arm = policy.pull(arms)
            policy.update(arm, reward := paid[arm])
            total += reward
        return total
    for paid, context in zip(rewards, contexts, strict=True):
        arm = policy.pull(arms, context=context)
        policy.update(arm, context, reward := paid[arm])
        total += reward
    return total


def with_smpybandits(kind, rewards):
    policy, total = kind(len(rewards[0])), 0
    policy.startGame()
    for paid in rewards:
        arm = policy.choice()
        policy.getReward(arm, reward := paid[arm])
        total += reward
    return total


def with_coba(rewards, contexts):
    learner, total = coba.LinUCBLearner(features=["a"]), 0
    for paid, rows in zip(rewards, contexts, strict=True):
        row, probability = learner.predict(None, rows)[:2]
        learner.learn(None, row, reward := paid[rows.index(row)], probability)
        total += reward
    return total


def with_mabwiser(rewards, contexts):
    arms, total = list(range(len(rewards[0]))), 0
    model = MAB(arms, LearningPolicy.LinUCB())
    model.fit(arms, [0] * len(arms), np.zeros((len(arms), len(contexts[0]))))
    for paid, context in zip(rewards, contexts, strict=True):
        arm = model.predict(context[None])
        model.partial_fit([arm], [reward := paid[arm]], context[None])
        total += reward
    return total


def compare(workload, rounds, ours, rivals):
    mine, *others = (Timed(run.seconds / rounds, run.answer / rounds) for run in race(ours, *rivals.values(), rounds=3))
    name, best = min(zip(rivals, others, strict=True), key=lambda rival: rival[1].seconds)
    report(workload, mine, best, name, f"mean reward {mine.answer:.2f} and {best.answer:.2f}")


def without_contexts(n_arms):
    rng = np.random.default_rng(0)
    rewards = (rng.random((ROUNDS, n_arms)) < np.linspace(0.1, 0.9, n_arms)).astype(int).tolist()
    rivals = {
        "river": lambda: with_river(bandit.UCB(delta=1, seed=0), rewards),
        "SMPyBandits": lambda: with_smpybandits(Policies.UCB, rewards),
    }
    compare(f"UCB1, {n_arms} arms", ROUNDS, lambda: with_optant(bandits.UCB1(), rewards), rivals)
    rivals = {
        "river": lambda: with_river(bandit.ThompsonSampling(proba.Beta(seed=0), seed=0), rewards),
        "SMPyBandits": lambda: with_smpybandits(Policies.Thompson, rewards),
    }
    thompson = bandits.Thompson(beliefs.Beta())
    compare(f"Thompson, {n_arms} arms", ROUNDS, lambda: with_optant(thompson, rewards), rivals)


def with_contexts(features, n_arms=10, rounds=500):
    rng, policy = np.random.default_rng(0), bandits.LinUCB(alpha=1.0, ridge=1.0)
    noise, size = rng.standard_normal((rounds, n_arms)), features**-0.5

    table = rng.standard_normal((rounds, features))
    rewards = (table @ rng.normal(0, size, (features, n_arms)) + noise).tolist()
    rows, dicts = list(table), [dict(enumerate(row)) for row in table.tolist()]
    rivals = {
        "river": lambda: with_river(bandit.LinUCBDisjoint(seed=0), rewards, dicts),
        "MABWiser": lambda: with_mabwiser(rewards, rows),
    }
    label = f"LinUCB, {features} features, per arm"
    compare(label, rounds, lambda: with_optant(policy, rewards, rows, features=features), rivals)

    cube = rng.standard_normal((rounds, n_arms, features))
    paid = (cube @ rng.normal(0, size, features) + noise).tolist()
    tables, lists = list(cube), cube.tolist()
    label, rivals = f"LinUCB, {features} features, shared", {"coba": lambda: with_coba(paid, lists)}
    compare(label, rounds, lambda: with_optant(policy, paid, tables, features=features, per_arm=False), rivals)


if __name__ == "__main__":
    for n_arms in (10, 100):
        without_contexts(n_arms)
    for features in (8, 32):
        with_contexts(features)
