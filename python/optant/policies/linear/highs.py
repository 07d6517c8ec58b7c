"""Solving many programs of one pattern with HiGHS, each as if it were alone."""

from typing import Any, NamedTuple

import numpy as np

from optant.support.types import Array, Floats, Integers

_TOLERANCE = 1e-9
_OPTIONS = {
    "output_flag": False,
    "dual_feasibility_tolerance": _TOLERANCE,
    "mip_rel_gap": 1e-9,
    "mip_abs_gap": 1e-9,
    "small_matrix_value": 1e-12,
    # Devex pricing: the default's weights cost more to set up from a given basis than they save.
    "simplex_dual_edge_weight_strategy": 1,
}


class Programs(NamedTuple):
    """Maximise `gains @ x` with `low <= x <= high` and `floor <= A x <= ceiling`: a row of each array per program.

    `edges`, `rows` and `values` hold A by columns. The `yielding` columns are 0 if they can be, and else least in sum.
    """

    gains: Floats
    low: Floats
    high: Floats
    floor: Floats
    ceiling: Floats
    edges: Array
    rows: Array
    values: Floats
    whole: Array
    yielding: Integers


class NoOptimum(Exception):
    def __init__(self, row: int, reason: str) -> None:
        super().__init__(reason)
        self.row = row


class Solver:
    """Each program replaces the last one whole, so nothing but the chosen start carries over."""

    def __init__(self) -> None:
        import highspy

        self._highs: Any = highspy.Highs()  # type: ignore[no-untyped-call]
        self._status, self._error = highspy.HighsModelStatus, highspy.HighsStatus.kError
        self._start = None
        for name, value in _OPTIONS.items():
            self._highs.setOptionValue(name, value)
        self._tolerate(_TOLERANCE)

    def learn_start(self, programs: Programs, row: int) -> None:
        """Start every later program from this one's optimal basis, if it has one."""
        try:
            self.solve(programs, range(row, row + 1))
        except NoOptimum:
            return
        self._start = self._highs.getBasis()

    def solve(self, programs: Programs, rows: range) -> Floats:
        edges, places, whole = (part.astype(np.int32) for part in (programs.edges, programs.rows, programs.whole))
        programs, yielding = programs._replace(edges=edges, rows=places, whole=whole), programs.yielding
        programs, units = _magnified(programs)
        firm = programs.high.copy()
        firm[:, yielding] = 0
        solutions = np.empty((len(rows), len(whole)))
        for place, row in enumerate(rows):
            solved = self._run(programs, row, programs.gains[row], firm[row])
            if not solved and yielding.size:
                effort = np.zeros(len(whole))
                effort[yielding] = -1
                if self._run(programs, row, effort, programs.high[row]):
                    least = np.array(self._highs.getSolution().col_value)[yielding]
                    firm[row, yielding] = np.where(whole[yielding], np.rint(least), least.clip(0))
                    solved = self._run(programs, row, programs.gains[row], firm[row])
            if not solved:
                raise NoOptimum(row, self._reason(programs, row))
            solutions[place] = self._highs.getSolution().col_value
        return np.asarray(solutions * units[rows])

    def _run(self, programs: Programs, row: int, gains: Floats, high: Floats) -> bool:
        highs, floor = self._highs, programs.floor[row]
        by_columns, maximize = 1, -1
        sizes = len(gains), len(floor), len(programs.rows)
        matrix = programs.edges, programs.rows, programs.values[row]
        bounds = programs.low[row], high, floor, programs.ceiling[row]
        if highs.passModel(*sizes, by_columns, maximize, 0.0, gains, *bounds, *matrix, programs.whole) == self._error:
            raise NoOptimum(row, "has numbers too large for HiGHS: state the problem in larger units")
        if self._start is not None:
            highs.setBasis(self._start)
        highs.run()
        if (status := highs.getModelStatus()) == self._status.kOptimal:
            return True
        # Large quantities round by more than the tolerance.
        rounding = 1e-14 * _largest(programs.ceiling[row], high[high == programs.low[row]])
        if status == self._status.kInfeasible and rounding < _TOLERANCE:
            return False
        highs.clearSolver()
        self._tolerate(100 * max(rounding, _TOLERANCE))
        highs.run()
        self._tolerate(_TOLERANCE)
        return bool(highs.getModelStatus() == self._status.kOptimal)

    def _tolerate(self, error: float) -> None:
        self._highs.setOptionValue("primal_feasibility_tolerance", error)
        self._highs.setOptionValue("mip_feasibility_tolerance", min(10 * error, 1e-6))

    def _reason(self, programs: Programs, row: int) -> str:
        status = self._highs.getModelStatus()
        if status not in (self._status.kInfeasible, self._status.kUnbounded, self._status.kUnboundedOrInfeasible):
            return (
                f"defeats HiGHS ({self._highs.modelStatusToString(status)}): try units that bring its numbers nearer 1"
            )
        if self._run(programs, row, 0 * programs.gains[row], programs.high[row]):
            return "can gain without limit: is a constraint missing?"
        return "has no plan that meets the constraints on the future that it expects"


def _magnified(programs: Programs) -> tuple[Programs, Floats]:
    """The programs in units that lift tiny quantities clear of the tolerance, and those units."""
    if programs.whole.any():
        return programs, np.ones((len(programs.gains), 1))
    largest = _largest(programs.low, programs.high, programs.ceiling)
    units = np.ldexp(1.0, np.frexp(largest)[1].clip(max=0))[:, None]
    limits = {name: getattr(programs, name) / units for name in ("low", "high", "floor", "ceiling")}
    return programs._replace(**limits), units


def _largest(*parts: Floats) -> Any:
    """The largest finite size along the last axis."""
    return np.max([np.where(np.isfinite(part), abs(part), 0).max(axis=-1, initial=0) for part in parts], axis=0)
