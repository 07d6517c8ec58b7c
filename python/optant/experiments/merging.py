"""Joining a case's blocks in the order of their replications, whatever the order in which they finish."""

from collections.abc import Mapping, Sequence

import numpy as np

from optant.experiments.execution import Job, Outcome, Workers
from optant.experiments.runs import Runs
from optant.model.blocks import Block, Moments
from optant.model.stepping import DecisionError
from optant.support.progress import Report
from optant.support.types import Array


class Merger:
    """Curves are folded as they come, so memory does not grow with blocks times steps."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self._case = jobs[0].case
        self._first = jobs[0].first
        self._replications = sum(job.size for job in jobs)
        self._count = 0
        self._early: dict[int, tuple[int, Outcome]] = {}
        self._measures: dict[str, Array] = {}
        self._curves: dict[str, Moments] = {}
        self._paths: dict[str, list[Array]] = {}
        self._error: DecisionError | None = None

    def add(self, job: Job, outcome: Outcome) -> None:
        self._early[job.first - self._first] = job.size, outcome
        while self._count in self._early:
            size, outcome = self._early.pop(self._count)
            if isinstance(outcome, DecisionError):
                self._error = self._error or outcome
            elif self._error is None:
                self._fold(outcome, size)
            self._count += size

    def result(self) -> Runs | DecisionError:
        """The runs or, if the policy chose a forbidden decision, the error of the first block where it did."""
        if self._error:
            return self._error
        problem, _, settings = self._case.parts
        block = Block(self._measures, self._curves, {name: _stacked(parts) for name, parts in self._paths.items()})
        runner = self._case.runner
        return Runs.from_block(
            block,
            runner.steps,
            settings.seed,
            problem.maximize,
            getattr(runner, "regret_bound", None),
            getattr(runner, "arms", None),
        )

    def _fold(self, block: Block, size: int) -> None:
        for name, curve in block.curves.items():
            self._curves[name] = _pooled(self._curves[name], self._count, curve, size) if self._count else curve
        for name, path in block.paths.items():
            self._paths.setdefault(name, []).append(path)
        if size == self._replications:
            self._measures = block.measures
            return
        for name, values in block.measures.items():
            if not self._count:
                self._measures[name] = np.empty(self._replications, values.dtype)
            self._measures[name][self._count : self._count + size] = values


def mergers_of(cases: Sequence[Sequence[Job]]) -> Mapping[object, Merger]:
    return {jobs[0].case: Merger(jobs) for jobs in cases}


def run_cases(
    cases: Sequence[Sequence[Job]], workers: Workers, progress: Report, strict: bool = False
) -> list[Runs | DecisionError]:
    """Run each case's jobs. With `strict`, a forbidden decision is raised at once."""
    jobs = [job for own in cases for job in own]
    mergers = mergers_of(cases)
    with workers.run(jobs, progress) as batches:
        for batch in batches:
            for place, outcome in batch:
                if strict and isinstance(outcome, DecisionError):
                    raise outcome
                mergers[jobs[place].case].add(jobs[place], outcome)
    return [merger.result() for merger in mergers.values()]


def _pooled(first: Moments, first_count: int, second: Moments, second_count: int) -> Moments:
    """Chan, Golub and LeVeque's update. A curve that ended early stays at its last value."""
    steps = np.arange(max(len(first.mean), len(second.mean)))
    mean, squares, other_mean, other_squares = (
        values.take(steps, mode="clip") for values in (first.mean, first.squares, second.mean, second.squares)
    )
    gap = other_mean - mean
    share = second_count / (first_count + second_count)
    return Moments(mean + gap * share, squares + other_squares + gap**2 * first_count * share)


def _stacked(parts: list[Array]) -> Array:
    """Paths that ended early are padded; `Runs` masks the padding."""
    longest = max(parts, key=lambda part: part.shape[1])
    if all(part.shape[1] == longest.shape[1] for part in parts):
        return np.concatenate(parts) if parts[1:] else longest
    padded = [np.zeros((len(part), *longest.shape[1:]), (part if part.size else longest).dtype) for part in parts]
    for part, room in zip(parts, padded, strict=True):
        if part.size:
            room[:, : part.shape[1]] = part
    return np.concatenate(padded)
