"""Running a policy on `Insulin`: wholly in C++ for a built-in rule, and meal by meal for any other."""

import dataclasses
from typing import Any

import numpy as np

from optant._core.support import moments
from optant.model.blocks import Block, Moments, Settings, checkpoints
from optant.model.episodes import EpisodeRunner
from optant.model.problem import Problem
from optant.problems.insulin.course import Course, Diary
from optant.problems.insulin.meals import DAY
from optant.problems.insulin.statement import LUCK
from optant.support.checks import on_offer
from optant.support.progress import Report
from optant.support.seeds import key_for
from optant.support.types import Array, Floats

_RECORDABLE = ("glucose", "carbs", "meal", "time", "dose", "reward", "trace")
# A block's diary takes some 50 bytes for each.
_STRETCHES_IN_A_BLOCK = 2**18


def block_size_of(course: Course) -> int:
    return max(_STRETCHES_IN_A_BLOCK // (course.steps + 1), 16)


class InsulinRunner:
    """With a rule's `table` (meals, 4), it runs that in C++. Without, it asks the policy at every meal."""

    least_block = 16

    def __init__(self, problem: Problem, course: Course, policy: Any, settings: Settings, table: Floats | None) -> None:
        if settings.replay:
            raise ValueError("Insulin cannot replay recorded values: give the meals as a MealPlan")
        for name in settings.record:
            if name not in _RECORDABLE:
                raise ValueError(f"{name!r} cannot be recorded. {on_offer(name, _RECORDABLE)}")
        self._course, self._settings, self._table = course, settings, table
        self.native = table is not None
        self.block_size, self.steps = block_size_of(course), checkpoints(course.steps)
        # Paths are held twice while their blocks are joined.
        self.result_bytes = 32 + 16 * sum(course.minutes if n == "trace" else course.steps for n in settings.record)
        needed = ("failed", "earned", *(("glucose", "dose", "reward") if settings.record else ()))
        self._episodes = EpisodeRunner(problem, policy, dataclasses.replace(settings, record=needed))

    def run(self, first: int, count: int, threads: int, progress: Report) -> Block:
        key, record = key_for(self._settings.seed, LUCK), self._settings.record
        if self._table is None:
            block = self._meal_by_meal(first, count, progress)
            diary = self._course.diary(key, first, count) if record else None
        else:
            diary = self._course.diary(key, first, count, threads)
            block = self._natively(self._table, diary, threads)
            progress(1.0)
        paths = {} if diary is None else {name: self._path(name, block, diary, threads) for name in record}
        return dataclasses.replace(block, paths=paths)

    def _meal_by_meal(self, first: int, count: int, progress: Report) -> Block:
        course, block = self._course, self._episodes.run(first, count, 1, progress)
        lengths = block.measures["length"]
        taken = np.arange(course.steps) < lengths[:, None]
        paths = {
            name: np.where(taken, np.pad(path, ((0, 0), (0, course.steps - path.shape[1]))), np.nan)
            for name, path in block.paths.items()
        }
        last, begun = (np.arange(count), lengths - 1), lengths > 0
        measures = {
            "total": block.measures["total"],
            "score": np.where(begun, paths["earned"][last] / course.minutes, course.floor),
            "failed": np.where(begun, paths["failed"][last], 1.0),
        }
        return Block(measures, block.curves, paths)

    def _natively(self, table: Floats, diary: Diary, threads: int) -> Block:
        ran = {name: part[0] for name, part in self._course.run(table[None], diary, True, threads).items()}
        rewards = ran["scores"][:, 1:] / diary.minutes[:, 1:]
        running = np.ascontiguousarray(rewards.cumsum(axis=1).T[self.steps - 1])
        means, squares = np.array([moments(totals) for totals in running]).T
        paths = {}
        if self._settings.record:
            steps = {"glucose": ran["readings"][:, 1:], "dose": ran["doses"][:, 1:], "reward": rewards}
            paths = {name: np.where(ran["failures"][:, :-1] > 0, np.nan, path) for name, path in steps.items()}
        measures = {"total": running[-1].copy(), "score": ran["score"] / self._course.minutes, "failed": ran["failed"]}
        return Block(measures, {"total": Moments(means, squares)}, paths)

    def _path(self, name: str, block: Block, diary: Diary, threads: int) -> Array:
        course = self._course
        match name:
            case "trace":
                return course.trace(diary, block.paths["dose"], threads)
            case "carbs":
                return diary.next_counted[:, :-1]
            case "time":
                return diary.start[:, 1:] % DAY
            case "meal":
                return np.tile(np.arange(course.steps) % course.meals_a_day, (len(diary.start), 1))
        return block.paths[name]
