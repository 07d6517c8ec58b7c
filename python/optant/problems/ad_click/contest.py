"""Policies that bid against each other: one problem whose decision holds every player's bids."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from optant.experiments.comparison import Comparison
from optant.experiments.runs import Runs
from optant.experiments.simulation import simulate
from optant.model.blocks import Block, Moments, Settings, checkpoints
from optant.model.episodes import EpisodeRunner
from optant.model.functions import frozen
from optant.model.policies import Policy
from optant.model.problem import Problem
from optant.model.spaces import Real
from optant.model.stepping import DecisionError, Stepper
from optant.problems.ad_click.auction import HIGHEST_BID, click_prices, in_tenths, slots_won
from optant.problems.ad_click.market import OBSERVED, SEGMENTS, market
from optant.support.types import Array, Floats


def play(game: Problem, policies: Mapping[str, Any], replications: int, seed: int | None, n_jobs: int) -> Comparison:
    """Each policy's runs when all play `game` together, the best first."""
    shape = (len(policies), SEGMENTS)
    noise, derived = market(len(policies), shape)
    together = Problem(
        decision={"bids": Real(0, HIGHEST_BID, shape=shape)},
        hidden=game.hidden,
        noise={"ties": stats.uniform(np.zeros(shape)), **noise},
        derived={
            "offers": lambda bids: in_tenths(bids),
            "slot": lambda offers, ties: slots_won(offers, ties),
            "click_price": lambda offers: click_prices(offers),
            **derived,
        },
        reward=lambda profit: profit.sum(axis=1),
        horizon=game.horizon,
        observed=(*OBSERVED, "profit"),
        parameters=game.parameters,
    )
    table = _Table(game, dict(policies))
    joint = simulate(together, table, replications=replications, seed=seed, record=["profit"], n_jobs=n_jobs)
    profits = joint.paths["profit"]
    runs = {name: _runs(profits[:, :, seat], game.discount, joint.seed) for seat, name in enumerate(policies)}
    return Comparison(dict(sorted(runs.items(), key=lambda entry: -entry[1].mean)))


@dataclass
class _Table(Policy):
    """Gathers the players' bids, and hands each its own outcomes as `game` would."""

    game: Problem
    policies: dict[str, Any]

    def start(self, n: int, rng: np.random.Generator) -> None:
        self._actors = [EpisodeRunner(self.game, policy, Settings(0)).new_actor() for policy in self.policies.values()]
        self._checker = Stepper(self.game, 0, 0, n)
        for actor in self._actors:
            actor.start(self._known(0, rng), n)

    def decide(self, n: int, t: int, rng: np.random.Generator) -> Array:
        bids = []
        for name, actor in zip(self.policies, self._actors, strict=True):
            values = self._known(t, rng)
            try:
                self._checker.take(values, self._checker.decisions(actor.decide(values, n)))
            except ValueError as error:
                raise DecisionError(f"player {name!r}: {error}") from error
            bids.append(values["bids"])
        return np.stack(bids, axis=1)

    def observe(
        self,
        t: int,
        rng: np.random.Generator,
        auctions: Array,
        bids: Array,
        slot: Array,
        clicks: Array,
        spent: Array,
        conversions: Array,
        revenue: Array,
        profit: Array,
    ) -> None:
        outcomes = {"bids": bids, "slot": slot, "clicks": clicks, "spent": spent}
        outcomes |= {"conversions": conversions, "revenue": revenue, "reward": profit}
        for seat, actor in enumerate(self._actors):
            if actor.learns:
                own = {name: frozen(values[:, seat].copy()) for name, values in outcomes.items()}
                actor.observe(self._known(t, rng) | own | {"auctions": auctions[:, 0]})

    def _known(self, t: int, rng: np.random.Generator) -> dict[str, Any]:
        return self.game.dynamics.constants_at(t) | {"rng": rng}


def _runs(profits: Floats, discount: float, seed: int) -> Runs:
    """One player's result, from its profits (replications, hours)."""
    hours = profits.shape[1]
    steps = checkpoints(hours)
    totals = (profits * discount ** np.arange(hours)).cumsum(axis=1)[:, steps - 1]
    curve = Moments(totals.mean(axis=0), totals.var(axis=0) * len(totals))
    block = Block({"total": totals[:, -1].copy(), "final": profits[:, -1].copy()}, {"total": curve})
    return Runs.from_block(block, steps, seed, maximize=True)
