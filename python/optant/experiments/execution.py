"""Running blocks on threads, and merging them in order."""

import itertools
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait

import numpy as np

from optant.model.blocks import Block, Moments, Runner
from optant.support.progress import Report, part_of
from optant.support.types import Array


def run_replications(runner: Runner, replications: int, threads: int, progress: Report) -> Block:
    size = runner.block_size
    spans = ((first, min(size, replications - first)) for first in range(0, replications, size))
    if runner.native or threads == 1 or replications <= size:
        return merged(
            runner.run(first, count, threads, part_of(progress, first / replications, count / replications))
            for first, count in spans
        )
    return merged(_on_threads(runner, spans, replications, threads, progress))


def _on_threads(
    runner: Runner, spans: Iterator[tuple[int, int]], replications: int, threads: int, progress: Report
) -> Iterator[Block]:
    stopped = threading.Event()
    done = 0.0

    def run(first: int, count: int) -> Block:
        reported = 0.0

        def report(fraction: float) -> None:
            nonlocal done, reported
            if stopped.is_set():
                raise CancelledError
            done += (fraction - reported) * count / replications
            reported = fraction

        return runner.run(first, count, 1, report)

    with ThreadPoolExecutor(threads) as pool:
        try:
            pending: deque[Future[Block]] = deque()
            while True:
                pending.extend(pool.submit(run, *span) for span in itertools.islice(spans, 2 * threads - len(pending)))
                if not pending:
                    return
                if wait([pending[0]], timeout=0.05).done:
                    yield pending.popleft().result()
                progress(done)
        finally:
            stopped.set()


def merged(blocks: Iterable[Block]) -> Block:
    """Join blocks in order. Curves are folded as they come, so memory does not grow with blocks times steps."""
    measures: dict[str, list[Array]] = {}
    paths: dict[str, list[Array]] = {}
    curves: dict[str, Moments] = {}
    count = 0
    for block in blocks:
        added = len(block.measures["total"])
        for name, curve in block.curves.items():
            curves[name] = _pooled(curves[name], count, curve, added) if count else curve
        for name, values in block.measures.items():
            measures.setdefault(name, []).append(values)
        for name, values in block.paths.items():
            paths.setdefault(name, []).append(values)
        count += added
    return Block(
        {name: np.concatenate(parts) for name, parts in measures.items()},
        curves,
        {name: _stacked(parts) for name, parts in paths.items()},
    )


def _pooled(first: Moments, first_count: int, second: Moments, second_count: int) -> Moments:
    """Chan, Golub and LeVeque's update. A curve that ended early stays at its last value."""
    length = max(len(first.mean), len(second.mean))
    mean, squares, other_mean, other_squares = (
        values.take(np.arange(length), mode="clip")
        for values in (first.mean, first.squares, second.mean, second.squares)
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
