"""Policy gradients from a log, whose decisions are weighted by how much likelier the policy makes them."""

import math

import numpy as np

from optant.model.spaces import Real
from optant.rl.ascent import Pace, Steps, advantages, centred, check_size, natural_step
from optant.rl.bases import Basis
from optant.rl.experience import Experience
from optant.rl.odds import Drawn, Odds
from optant.rl.parametric import GradientPolicy, untrained
from optant.support.types import Array, Floats

# Weighted episodes must count for this many, and for this share of those logged.
_FEWEST, _LEAST_SHARE = 30, 0.02
_IMITATIONS = 15


def learn_from_log(
    log: Experience, logged_chances: Floats | None, basis: Basis | None, paces: list[Pace], critic: bool
) -> GradientPolicy:
    """Begins with an imitation of the logging policy, which also stands in for chances that were not logged."""
    task = log.task
    policy = untrained(task, basis, log.states, log.t)
    _check_decisions(log, policy, logged_chances is not None)
    check_size(len(log), policy.weights, "use a smaller basis, or part of the log")
    steps = _steps(log, policy, critic)
    choices, features = steps.drawn.choices, steps.features
    allowed = policy.allowed(log.states, features, log.t)
    if allowed is not None and not (feasible := allowed[choices, np.arange(len(log))]).all():
        row = int(feasible.argmin())
        raise ValueError(f"the logged decision at t={log.t[row]} of episode {log.episode[row]} is not feasible")

    def odds() -> Odds:
        return Odds(policy.layout, policy.weights @ features.T, allowed)

    ones = np.ones(len(log))
    for _ in range(_IMITATIONS):
        policy.weights[:] += natural_step(steps, odds(), policy.weights, ones, ones, Pace(distance=0.2, longest=1))
    chances = odds().chance_of(choices) if logged_chances is None else logged_chances
    policy = policy.replace(support=_support(steps, chances, policy.layout.choices))
    allowed = policy.allowed(log.states, features, log.t)
    assert allowed is not None
    # Rows that no supported decision fits must still have a distribution.
    allowed[choices, np.arange(len(log))] |= ~allowed.any(axis=0)

    firsts = np.flatnonzero(np.diff(log.episode, prepend=-1))
    history: list[tuple[int, float, float]] = []
    step = np.zeros_like(policy.weights)
    for pace in paces:
        ratios = (now := odds()).chance_of(choices) / chances
        if critic:
            weights = ratios
            gains, values = advantages(steps, weights, 0.0)
            history.append((len(firsts), task.sign * values[firsts].mean(), math.nan))
        else:
            weights = _products(steps, ratios)
            if not _enough(weights, firsts):
                if not history:
                    raise ValueError(
                        f"the log's {len(firsts):,} episodes are too few or too long for importance weights, which "
                        f"leave less than {_FEWEST} of them: use actor_critic, which weights single steps"
                    )
                policy.weights[:] -= step
                break
            weights *= task.discount**log.t
            gains, values = advantages(steps, weights, task.discount * ratios)
            totals = task.sign * (values + ratios * gains)[firsts]
            history.append((len(firsts), totals.mean(), totals.std(ddof=1) / math.sqrt(len(firsts))))
        if task.horizon is not None:
            gains = centred(gains, log.t, weights)
        policy.weights[:] += (step := natural_step(steps, now, policy.weights, weights, gains, pace))

    # The likeliest decisions are a policy of their own, for which the log may hold no evidence.
    vouched = critic or _enough(_products(steps, (odds().likeliest().choices == choices) / chances), firsts)
    return policy.replace(stochastic=not vouched, history=np.array(history))


def _check_decisions(log: Experience, policy: GradientPolicy, has_chances: bool) -> None:
    for name in policy.layout.free:
        raise ValueError(
            f"a log cannot train a Gaussian policy for {name!r}, as clipped decisions have no density to weight by: "
            "give its space points, or learn from a Problem"
        )
    for name, space in log.task.decision.items():
        if has_chances and isinstance(space, Real):
            positions = space.positions(log.decisions[name])
            if (between := np.abs(positions - np.rint(positions)) > 1e-6).any():
                found = log.decisions[name][between][0]
                raise ValueError(f"logged probabilities are of grid points, but {name}={found} is none of {space}")


def _steps(log: Experience, policy: GradientPolicy, critic: bool) -> Steps:
    task = log.task
    followed = np.append((np.diff(log.episode) == 0) & (np.diff(log.t) == 1), False)
    links: list[tuple[Array | slice, Array | slice]] = []
    if not critic:
        begun = np.append(False, followed[:-1]) | (log.t == 0)
        finished = followed | log.ended | (task.discount ** (log.t + 1) < 0.01)
        if not (whole := begun & finished).all():
            row = int(whole.argmin())
            raise ValueError(
                f"reinforce needs whole episodes, but episode {log.episode[row]} breaks off at t={log.t[row]}: use "
                "actor_critic, which needs only single steps"
            )
        order = np.flatnonzero(followed)[np.argsort(-log.t[followed], kind="stable")]
        links = [(rows, rows + 1) for rows in np.split(order, np.flatnonzero(np.diff(log.t[order])) + 1)]
    counted = ~log.ended if critic else followed
    onward = policy.features_at(log.next_states, log.t + ~log.ended) * (task.discount * counted)[:, None]
    drawn = Drawn(log.actions, np.zeros((0, len(log))))
    return Steps(policy.features_at(log.states, log.t), onward, log.rewards, log.t, drawn, links)


def _support(steps: Steps, chances: Floats, choices: int) -> Floats:
    """The regression of [a was taken] / chance on the features: 1 where the log has a, and 0 where it has not."""
    taken = np.zeros((len(chances), choices))
    taken[np.arange(len(chances)), steps.drawn.choices] = 1 / chances
    return np.asarray(np.linalg.lstsq(steps.features, taken, rcond=1e-8)[0].T, float)


def _products(steps: Steps, ratios: Floats) -> Floats:
    """The product of each episode's ratios so far."""
    products = ratios.copy()
    for rows, later in reversed(steps.links):
        products[later] *= products[rows]
    return products


def _enough(products: Floats, firsts: Array) -> bool:
    """Whether the effective number of episodes, (sum w)² / sum w², is still a sample."""
    weights = products[np.append(firsts[1:], len(products)) - 1]
    return bool(weights.sum() ** 2 > max(_FEWEST, _LEAST_SHARE * len(firsts)) * (weights @ weights))
