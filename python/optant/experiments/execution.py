"""Running blocks of replications: inline, on threads, or on an executor's workers."""

import contextlib
import functools
import pickle
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, ThreadPoolExecutor, as_completed, wait
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias, TypeVar

from optant.model.blocks import Block, Runner, Settings, Simulable
from optant.model.stepping import DecisionError
from optant.support.progress import Report

T = TypeVar("T")

# A task takes more blocks until it has run this long, which hides the cost of sending it.
_TASK_SECONDS = 0.25
_MOST_JOBS_PER_TASK = 256
# NumPy calls on fewer rows are too short for threads to share the GIL.
_LEAST_ROWS_FOR_THREADS = 20_000


class Case:
    """One policy on one problem, checked and ready. Its errors mention its `label`, if it has one."""

    def __init__(self, problem: Simulable, policy: Any, settings: Settings, label: str = "") -> None:
        self.parts = (problem, policy, settings)
        self.label = label
        try:
            self.runner: Runner = problem.runner(policy, settings)
        except Exception as error:
            self.note_on(error)
            raise

    def note_on(self, error: Exception) -> None:
        if self.label:
            error.add_note(f"This happened with {self.label}.")


class Job(NamedTuple):
    case: Case
    first: int
    size: int


# A policy's forbidden decision ends its own case, not the others.
Outcome: TypeAlias = Block | DecisionError
Finished: TypeAlias = list[tuple[int, Outcome]]


def jobs_of(case: Case, first: int, count: int) -> list[Job]:
    size, end = case.runner.block_size, first + count
    return [Job(case, start, min(size, end - start)) for start in range(first, end, size)]


@dataclass(frozen=True)
class Workers:
    """Where blocks run. Without an executor they use up to `threads` threads of this process."""

    threads: int
    executor: Any = None
    in_flight: int | None = None

    def __post_init__(self) -> None:
        if not (self.executor is None or hasattr(self.executor, "submit")):
            raise TypeError(f"executor must be a concurrent.futures.Executor or a Dask Client, not {self.executor!r}")

    @contextlib.contextmanager
    def run(self, jobs: Sequence[Job], progress: Report) -> Iterator[Iterator[Finished]]:
        """The jobs' outcomes with their places in `jobs`, in batches as they finish. Leaving stops the rest."""
        tally = _Tally(sum(job.size for job in jobs), progress)
        with contextlib.ExitStack() as stack:
            if self.executor is not None:
                executor, limit = self._remote()
                pack = _Packer()
                batches = _dispatch(jobs, lambda part: executor.submit(_run_packed, pack(part)), limit, tally, True)
            elif self._worth_a_pool(jobs):
                pool = stack.enter_context(ThreadPoolExecutor(self.threads))
                stack.callback(tally.stopped.set)
                batches = _dispatch(
                    jobs, lambda part: pool.submit(_run_task, part, 1, tally), self._limit, tally, False
                )
            else:
                batches = _inline(jobs, self.threads, tally)
            yield stack.enter_context(contextlib.closing(batches))

    def call_each(self, calls: Sequence[Callable[[int], T]]) -> Generator[tuple[int, T], None, None]:
        """Each call's place and result, as it finishes. A call is told its threads. Closing stops the rest."""
        if self.executor is None:
            yield from enumerate(call(self.threads) for call in calls)
            return

        import cloudpickle

        executor, _ = self._remote()
        places = {executor.submit(_call_packed, cloudpickle.dumps(call)): place for place, call in enumerate(calls)}
        try:
            yield from ((places[future], future.result()) for future in as_completed(places))
        finally:
            for future in places:
                future.cancel()

    def _worth_a_pool(self, jobs: Sequence[Job]) -> bool:
        if self.threads == 1 or len(jobs) < 2:
            return False
        if jobs[0].case.runner.native:
            # The blocks of one large case share out their own work.
            return len(jobs) >= 4 * self.threads and jobs[0].case is not jobs[-1].case
        return max(job.size for job in jobs) >= _LEAST_ROWS_FOR_THREADS

    def _limit(self) -> int:
        return self.in_flight or 2 * self.threads

    def _remote(self) -> tuple[Executor, Callable[[], int]]:
        client = self.executor
        if not hasattr(client, "get_executor"):
            return client, self._limit

        @functools.lru_cache(maxsize=1)
        def twice_the_workers(_period: int) -> int:
            return 2 * max(sum(client.nthreads().values()), 1)

        # A cluster can grow while the work runs.
        return client.get_executor(pure=False), lambda: self.in_flight or twice_the_workers(int(time.monotonic() / 2))


class _Tally:
    """The share of the replications that is done. Any thread may add to it; only the caller's reports it."""

    def __init__(self, replications: int, progress: Report) -> None:
        self.stopped = threading.Event()
        self._replications = replications
        self._done = 0.0
        self._progress = progress
        self._caller = threading.get_ident()

    def add(self, replications: float) -> None:
        if self.stopped.is_set():
            raise CancelledError
        self._done += replications
        if threading.get_ident() == self._caller:
            self._progress(self._done / self._replications)


def _run_job(job: Job, threads: int, tally: _Tally | None) -> Outcome:
    reported = 0.0

    def report(fraction: float) -> None:
        nonlocal reported
        if tally:
            tally.add((fraction - reported) * job.size)
            reported = fraction

    try:
        return job.case.runner.run(job.first, job.size, threads, report)
    except Exception as error:
        job.case.note_on(error)
        if isinstance(error, DecisionError):
            return error.with_traceback(None)
        raise
    finally:
        report(1)


def _run_task(jobs: Iterable[Job], threads: int, tally: _Tally | None) -> list[Outcome]:
    """The outcomes of the first jobs: at least one, and as many as fit in a task's time."""
    deadline = time.monotonic() + _TASK_SECONDS
    outcomes = []
    for job in jobs:
        outcomes.append(_run_job(job, threads, tally))
        if time.monotonic() > deadline or isinstance(outcomes[-1], DecisionError):
            break
    return outcomes


def _inline(jobs: Sequence[Job], threads: int, tally: _Tally) -> Generator[Finished, None, None]:
    place = 0
    while place < len(jobs):
        outcomes = _run_task(jobs[place : place + _MOST_JOBS_PER_TASK], threads, tally)
        yield list(enumerate(outcomes, place))
        place += len(outcomes)


def _dispatch(
    jobs: Sequence[Job],
    submit: Callable[[list[Job]], Future[list[Outcome]]],
    limit: Callable[[], int],
    tally: _Tally,
    remote: bool,
) -> Generator[Finished, None, None]:
    waiting = deque(range(len(jobs)))
    running: dict[Future[list[Outcome]], list[int]] = {}
    per_task = 1
    try:
        while waiting or running:
            while waiting and len(running) < limit():
                # Tasks shrink towards the end, so that the workers finish together.
                places = [waiting.popleft() for _ in range(min(per_task, len(waiting) // limit() or 1))]
                running[submit([jobs[place] for place in places])] = places
            for future in wait(running, timeout=0.05, return_when=FIRST_COMPLETED).done:
                places, outcomes = running.pop(future), future.result()
                undone = places[len(outcomes) :]
                waiting.extendleft(reversed(undone))
                per_task = len(outcomes) if undone else min(max(per_task, 4 * len(places)), _MOST_JOBS_PER_TASK)
                tally.add(sum(jobs[place].size for place in places[: len(outcomes)]) if remote else 0)
                yield list(zip(places, outcomes, strict=False))
            tally.add(0)
    finally:
        for future in running:
            future.cancel()


_Packed: TypeAlias = list[tuple[tuple[bytes, ...], str, int, int]]


class _Packer:
    """Jobs as bytes. cloudpickle carries lambdas, and each problem, policy and setting is pickled once."""

    def __init__(self) -> None:
        self._pickled: dict[int, bytes] = {}

    def __call__(self, jobs: Sequence[Job]) -> _Packed:
        import cloudpickle

        for job in jobs:
            for part in job.case.parts:
                if id(part) not in self._pickled:
                    self._pickled[id(part)] = cloudpickle.dumps(part)
        return [
            (tuple(self._pickled[id(part)] for part in case.parts), case.label, first, size)
            for case, first, size in jobs
        ]


def _run_packed(packed: _Packed) -> list[Outcome]:
    unpickled = functools.cache(pickle.loads)

    @functools.cache
    def case(parts: tuple[bytes, ...], label: str) -> Case:
        problem, policy, settings = map(unpickled, parts)
        return Case(problem, policy, settings, label)

    return _run_task((Job(case(parts, label), first, size) for parts, label, first, size in packed), 1, None)


def _call_packed(packed: bytes) -> Any:
    return pickle.loads(packed)(1)
