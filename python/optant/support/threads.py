"""How many threads a call may use, and running NumPy work on them."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from optant.support.checks import whole_number

A = TypeVar("A")
B = TypeVar("B")


def thread_count(n_jobs: int | None) -> int:
    """Read `n_jobs` as scikit-learn does: -1 is every usable core, -2 all but one, and None is 1."""
    jobs = 1 if n_jobs is None else whole_number("n_jobs", n_jobs, high=4096)
    if jobs == 0:
        raise ValueError("n_jobs must not be 0: use 1 for one thread, or -1 for every core")
    return jobs if jobs > 0 else max(_usable_cores() + 1 + jobs, 1)


def _usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # joblib sets this in its workers, so that nested parallel work does not crowd the machine.
    cap = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(cores, int(cap)) if cap.isdecimal() and int(cap) > 0 else cores


def map_in_order(function: Callable[[A], B], items: Iterable[A], threads: int) -> Iterator[B]:
    """`map` on threads, with only a few results waiting at a time."""
    if threads == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[B]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        for future in pending:
            yield future.result()
