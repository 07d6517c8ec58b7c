"""Blocks of replications, run by the native simulator."""

from collections.abc import Callable
from typing import Any

from optant._core.bandits import Environment, chunk_size, simulate
from optant.bandits.base import Arena, BanditPolicy, Rewards
from optant.model.blocks import Block, Moments, Settings, checkpoints
from optant.support.checks import on_offer
from optant.support.progress import Report
from optant.support.seeds import key_for

RECORDABLE = ("arm", "reward")

# Enough to keep many threads busy, while a block's curves and drawn means stay within some tens of megabytes.
_CHUNKS_PER_BLOCK = 512
_MEANS_PER_BLOCK = 2**22


class BanditRunner:
    native = True

    def __init__(
        self,
        label: str,
        arena: Arena,
        pays: Rewards,
        environment: Callable[[int, int], Environment],
        policy: Any,
        settings: Settings,
    ) -> None:
        """`environment(first, count)` gives the arms of those replications, and `label` names the problem."""
        if not isinstance(policy, BanditPolicy):
            raise TypeError(f"policy must be a bandit policy, such as bandits.UCB1(), not {policy!r}")
        if not (takes := policy._rewards()).covers(pays):
            raise takes.refusal(f"those of {label} can be others")
        horizon = arena.horizon or 1
        for name in settings.replay:
            raise ValueError(f"A bandit problem has no noise to replay, but replay names {name!r}")
        for name in settings.record:
            if name not in RECORDABLE:
                raise ValueError(f"A bandit problem cannot record {name!r}. {on_offer(name, RECORDABLE)}")
        self._environment, self._rule, self._settings = environment, policy._rule(arena), settings
        self.steps = checkpoints(horizon)
        self.block_size = min(_CHUNKS_PER_BLOCK * chunk_size(arena.n_arms, horizon), _MEANS_PER_BLOCK // arena.n_arms)
        self.least_block = min(max(64, 2**19 // horizon), self.block_size)

    def run(self, first: int, count: int, threads: int, progress: Report) -> Block:
        seed, record = self._settings.seed, self._settings.record
        measures, curves, paths = simulate(
            self._environment(first, count),
            self._rule,
            self.steps,
            key_for(seed, "reward"),
            key_for(seed, "policy"),
            first,
            count,
            "arm" in record,
            "reward" in record,
            threads,
            progress,
        )
        return Block(
            measures, {name: Moments(*curve) for name, curve in curves.items()}, {name: paths[name] for name in record}
        )
