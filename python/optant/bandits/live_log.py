"""A live agent's record of its choices."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from optant.bandits.live_contexts import NAMES_COLUMN, Features
from optant.support.types import Floats

if TYPE_CHECKING:
    import pandas as pd


@dataclass(slots=True)
class Entry:
    offered: tuple[Hashable, ...]
    chosen: int  # a place in `offered`
    probability: float
    context: Floats | None  # (features,), or a row for each arm in `offered`
    reward: float = math.nan


class _WrittenInFull(np.ndarray[Any, Any]):
    """`to_csv` writes a cell's `str`, in which NumPy rounds numbers and leaves out most of a large array."""

    def __str__(self) -> str:
        return str(self.tolist())

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False, /) -> Any:
        return np.asarray(array)[()]


class Logbook:
    def __init__(self, features: Features) -> None:
        self._features = features
        self.entries: dict[int, Entry] = {}

    def table(self, ids: Iterable[int]) -> "pd.DataFrame":
        import pandas as pd

        numbers, names = np.fromiter(ids, np.int64), self._features.names
        entries = [self.entries[number] for number in numbers.tolist()]
        columns: dict[str, Any] = {
            "id": numbers,
            "arm": pd.Series([entry.offered[entry.chosen] for entry in entries], dtype=object).infer_objects(),
            "reward": np.array([entry.reward for entry in entries]),
            "probability": np.array([entry.probability for entry in entries]),
        }
        contexts: list[Any] = [entry.context for entry in entries]
        if names:
            shared = self._features.per_arm
            rows = contexts if shared else [rows[entry.chosen] for entry, rows in zip(entries, contexts, strict=True)]
            columns |= zip(names, np.reshape(rows, (len(entries), len(names))).T, strict=True)
        columns["available"] = pd.Series([entry.offered for entry in entries], dtype=object)
        if names and not self._features.per_arm:
            cells = (rows.view(_WrittenInFull).copy() for rows in contexts)
            columns["contexts"] = np.fromiter(cells, object, len(contexts))
        if names:
            columns[NAMES_COLUMN[self._features.per_arm]] = pd.Series([names] * len(entries), dtype=object)
        return pd.DataFrame(columns)

    def saved_state(self) -> dict[str, Any]:
        entries = self.entries.values()
        offers: dict[tuple[Hashable, ...], int] = {}
        # Hashing a tuple takes as long as the tuple is, and most entries share one.
        distinct = {id(entry.offered): entry.offered for entry in entries}
        codes = {key: offers.setdefault(offered, len(offers)) for key, offered in distinct.items()}
        contexts = [entry.context.ravel() for entry in entries if entry.context is not None]
        return {
            "ids": np.fromiter(self.entries, np.int64),
            "offers": list(offers),
            "offer": np.fromiter((codes[id(entry.offered)] for entry in entries), np.int64),
            "chosen": np.fromiter((entry.chosen for entry in entries), np.int64),
            "probabilities": np.fromiter((entry.probability for entry in entries), float),
            "rewards": np.fromiter((entry.reward for entry in entries), float),
            "contexts": np.concatenate([np.empty(0), *contexts]),
        }

    @classmethod
    def restored(cls, features: Features, state: dict[str, Any]) -> Self:
        book, width, start = cls(features), len(features.names), 0
        parts = (state[name].tolist() for name in ("ids", "offer", "chosen", "probabilities", "rewards"))
        for number, code, chosen, probability, reward in zip(*parts, strict=True):
            offered = state["offers"][code]
            if not 0 <= chosen < len(offered):
                raise ValueError("the saved agent is damaged, in its log")
            shape = (width,) if features.per_arm else (len(offered), width)
            context = state["contexts"][start : (start := start + math.prod(shape))].reshape(shape) if width else None
            book.entries[number] = Entry(offered, chosen, probability, context, reward)
        return book
