"""Blocks of replications, run by the native simulator."""

from optant._core.bandits import Law, Rule, chunk_size, simulate
from optant.bandits.means import DrawnMeans, FixedMeans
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

    def __init__(self, law: Law, rule: Rule, means: FixedMeans | DrawnMeans, horizon: int, settings: Settings) -> None:
        for name in settings.replay:
            raise ValueError(f"A bandit problem has no noise to replay, but replay names {name!r}")
        for name in settings.record:
            if name not in RECORDABLE:
                raise ValueError(f"A bandit problem cannot record {name!r}. {on_offer(name, RECORDABLE)}")
        self._law, self._rule, self._means, self._settings = law, rule, means, settings
        self.steps = checkpoints(horizon)
        self.block_size = min(_CHUNKS_PER_BLOCK * chunk_size(means.n_arms, horizon), _MEANS_PER_BLOCK // means.n_arms)
        self.least_block = min(max(64, 2**19 // horizon), self.block_size)

    def run(self, first: int, count: int, threads: int, progress: Report) -> Block:
        seed, record = self._settings.seed, self._settings.record
        measures, curves, paths = simulate(
            self._law,
            self._rule,
            self._means.draw(key_for(seed, "means"), first, count),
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
