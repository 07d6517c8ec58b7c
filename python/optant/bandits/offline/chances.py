"""A policy's chance of each arm in each row of a log, without a table of rows by arms where none is needed."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from optant.support.types import Floats, Integers


class Chances(ABC):
    @abstractmethod
    def of(self, arms: Integers | int) -> Floats:
        """For each row, the chance of its entry in `arms`, or of that one arm."""

    @abstractmethod
    def totals(self) -> Floats:
        """For each arm, the sum over the rows."""

    @abstractmethod
    def expected(self, values: Floats, groups: Integers) -> Floats:
        """For each row, the mean of values[its group, arm]."""


@dataclass(frozen=True)
class Lots(Chances):
    table: Floats  # (situations, arms)
    situations: Integers  # by row

    def of(self, arms: Integers | int) -> Floats:
        return np.asarray(self.table.take(self.situations * self.table.shape[1] + arms))

    def totals(self) -> Floats:
        return np.asarray(np.bincount(self.situations, minlength=len(self.table)) @ self.table)

    def expected(self, values: Floats, groups: Integers) -> Floats:
        return (self.table @ values.T).take(self.situations * len(values) + groups)


@dataclass(frozen=True)
class Picks(Chances):
    arms: Integers  # by row
    n_arms: int

    def of(self, arms: Integers | int) -> Floats:
        return np.asarray(self.arms == arms, dtype=np.float64)

    def totals(self) -> Floats:
        return np.bincount(self.arms, minlength=self.n_arms).astype(np.float64)

    def expected(self, values: Floats, groups: Integers) -> Floats:
        return values.take(groups * self.n_arms + self.arms)
