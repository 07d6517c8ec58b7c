"""A progress bar that appears only for long work, and only where a person can see it."""

import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, Self, TypeAlias

if TYPE_CHECKING:
    import rich.progress

Report: TypeAlias = Callable[[float], None]

QUIET_SECONDS = 1.0


class Progress:
    """Use as a context manager, and call with the fraction done. Native calls take it as their `progress`."""

    # Work inside other work draws no second bar.
    _outermost: ClassVar["Progress | None"] = None

    def __init__(self, description: str) -> None:
        self._description = description
        self._due = time.monotonic() + QUIET_SECONDS
        self._bar: rich.progress.Progress | None = None

    def __enter__(self) -> Self:
        if Progress._outermost is None and threading.current_thread() is threading.main_thread():
            Progress._outermost = self
        return self

    def __exit__(self, *_: object) -> None:
        if Progress._outermost is self:
            Progress._outermost = None
        if self._bar is not None and not self._bar.disable:
            self._bar.stop()

    def __call__(self, fraction: float) -> None:
        if Progress._outermost is not self or time.monotonic() < self._due:
            return
        self._due = time.monotonic() + 0.1
        if self._bar is None:
            self._bar = self._open()
        self._bar.update(self._bar.task_ids[0], completed=fraction, refresh=True)

    def _open(self) -> "rich.progress.Progress":
        import rich.console
        import rich.progress

        console = rich.console.Console(stderr=True)
        watched = console.is_terminal or console.is_jupyter
        bar = rich.progress.Progress(console=console, transient=True, auto_refresh=False, disable=not watched)
        bar.add_task(self._description, total=1.0)
        bar.start()
        return bar


def part_of(report: Report, start: float, share: float) -> Report:
    """Report a stage that begins at the fraction `start` and makes up `share` of the whole."""
    return lambda fraction: report(start + share * fraction)
