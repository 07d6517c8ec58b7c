"""The folder of a run: its results, and what is needed to resume it."""

import os
from pathlib import Path
from typing import Any

from optant.io.saving import load, save
from optant.model.fingerprints import first_change

REPORT, TABLE, LATEX = "report.html", "results.csv", "results.tex"


class Folder:
    """Nothing is written before `begin`. `plan` is that of the run which has work here, if there is one."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self._progress = self.path / "progress"
        self._plan = self._progress / "plan.optant"
        if self.path.exists() and not self.path.is_dir():
            raise ValueError(f"{self.path} is a file, and the results need a folder")
        written = [name for name in (REPORT, TABLE, LATEX) if (self.path / name).exists()]
        if written and not self._plan.exists():
            raise ValueError(f"{self.path} holds a {written[0]} that would be overwritten: give another folder")
        has_work = bool(written) or any(self._progress.glob("row-*"))
        self.plan: dict[str, Any] | None = load(self._plan) if has_work else None

    def begin(self, plan: dict[str, Any]) -> None:
        """Start a new run, or raise if the folder belongs to another."""
        if self.plan is None:
            self._progress.mkdir(parents=True, exist_ok=True)
            save(plan, self._plan)
        elif change := first_change(self.plan, plan):
            raise self.changed(change)

    def changed(self, how: str) -> ValueError:
        return ValueError(
            f"{self.path} belongs to another run: {how}. Nothing was overwritten. "
            "Undo the change, or give another folder."
        )

    def checkpoint(self, row: int) -> Path:
        return self._progress / f"row-{row}.sqlite"

    def tuning(self, row: int, policy: int) -> Path:
        return self._progress / f"row-{row}-policy-{policy}.optant"
