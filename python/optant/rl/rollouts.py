"""Simulating a batch of episodes under a policy that is being learned."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from optant.model.dynamics import following
from optant.model.functions import frozen
from optant.model.problem import Problem
from optant.model.stepping import Stepper
from optant.rl.ascent import Steps, check_size
from optant.rl.odds import Drawn, Odds
from optant.rl.parametric import GradientPolicy
from optant.rl.task import Batch, rows_of
from optant.support.types import Array, Floats


class Step(NamedTuple):
    """Of the `episodes` that were running. The rewards include `final`, and `state` is that of those `going` on."""

    episodes: Array
    rewards: Floats
    going: Array
    state: dict[str, Array]


def walk(
    problem: Problem, decide: Callable[[Batch, int, int], Mapping[str, Array]], episodes: int, limit: int, seed: int
) -> Iterator[Step]:
    """The start, which pays only episodes that are done at once, and then each step. Ended episodes are dropped."""
    dynamics, stepper = problem.dynamics, Stepper(problem, seed, 0, episodes)
    running, rewards = np.arange(episodes), np.zeros(episodes)
    values = stepper.begin()
    values |= {following(name): values[name] for name in (*problem.state, "t")}
    for t in range(limit + 1):
        ended = np.ones(len(running), bool) if t == problem.horizon else stepper.ended(values)
        state = {name: values[following(name)] for name in problem.state}
        going = np.arange(len(running))
        if ended is not None and ended.any():
            if dynamics.final is not None:
                rewards = rewards + (problem.discount if t else 1) * stepper.amount(dynamics.final, values, ended)
            going = going[~ended]
            state = frozen(rows_of(state, going))
            values |= {name: frozen(values[name][going]) for name in problem.hidden}
            stepper = Stepper(problem, seed, 0, len(going))
        yield Step(running, rewards if problem.maximize else -rewards, going, state)
        if t == limit or not len(running := running[going]):
            return
        values |= state
        dynamics.set_step(values, t)
        stepper.take(values, decide(state, len(running), t))
        rewards = stepper.advance(values, {})


def totals_of(steps: list[Step], discount: float) -> Floats:
    totals = steps[0].rewards.copy()
    for t, step in enumerate(steps[1:]):
        totals[step.episodes] += discount**t * step.rewards
    return totals


def rollout(
    problem: Problem, policy: GradientPolicy, episodes: int, limit: int, seed: int, bootstrap: bool
) -> tuple[Steps, Odds, Floats]:
    """The transitions, the distributions that their decisions came from, and each episode's total.

    With `bootstrap`, the critic values what follows an episode that is cut at `limit` steps.
    """
    generator = np.random.default_rng(seed)
    taken: list[tuple[Floats, Any, Drawn]] = []
    count, remedy = 0, "give more iterations, fewer episodes or a smaller basis"
    check_size(episodes, policy.weights, remedy)

    def decide(state: Batch, rows: int, t: int) -> Mapping[str, Array]:
        nonlocal count
        check_size(count := count + rows, policy.weights, remedy)
        state = {name: state[name] for name in policy.task.state}
        features, odds = policy.odds(state, rows, t)
        taken.append((features, odds.allowed, drawn := odds.draw(generator)))
        return policy.carried_out(state, t, drawn)

    walked = list(walk(problem, decide, episodes, limit, seed))
    if not taken:
        raise ValueError("every episode is done at its start, so there is nothing to learn")
    parts, masks, draws = zip(*taken, strict=True)
    features, steps = np.concatenate(parts), walked[1:]
    starts = np.cumsum([0, *map(len, parts)]).tolist()
    links: list[tuple[Array | slice, Array | slice]] = [
        (start + step.going if len(step.going) < stop - start else slice(start, stop), slice(stop, end))
        for step, start, stop, end in zip(steps, starts, starts[1:], starts[2:], strict=False)
    ]
    onward = np.zeros_like(features)
    for rows, later in links:
        onward[rows] = features[later]
    if bootstrap and (cut := steps[-1].going).size:
        onward[starts[-2] + cut] = policy.features_at(steps[-1].state, np.full(len(cut), len(steps)))
    onward *= problem.discount
    drawn = Drawn(*(np.concatenate(part, axis=-1) for part in zip(*draws, strict=True)))
    t = np.repeat(np.arange(len(parts)), np.diff(starts))
    rewards = np.concatenate([step.rewards for step in steps])
    allowed = None if masks[0] is None else np.concatenate(masks, axis=1)
    odds = Odds(policy.layout, policy.layout.outputs(policy.weights, features), allowed)
    return Steps(features, onward, rewards, t, drawn, links[::-1]), odds, totals_of(walked, problem.discount)
