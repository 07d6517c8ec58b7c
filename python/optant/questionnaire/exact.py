"""The best questionnaire for a small table of discrete answers, by dynamic programming."""

from collections import deque
from typing import Any

import numpy as np

from optant.questionnaire.cells import Cells, CellTable, Columns
from optant.questionnaire.plan import DONE, KNOWN, Survey, Training
from optant.questionnaire.tree_plan import NONE, TreePlan
from optant.support.types import Array, Floats, Integers

MAX_LEVELS = 32
# Work is counted in rows visited. Up to the first figure a fit takes a second or so; past the second it is refused.
_QUICK_WORK = 15_000_000
_MAX_WORK = 200_000_000
_WORK_PER_SET = 6000
_WORK_PER_STATE = 300
# With fewer rows that skipped a question, the plan goes on as if the skip told nothing.
_SKIPPING_ROWS = 20
# Gains below this share of the targets' variance are rounding errors.
_TIE = 1e-9


def exact_applies(survey: Survey, training: Training) -> bool:
    """Whether the answers are discrete, and the choices few enough for `fit_exact` to be quick."""
    return _obstacle(survey, training, _QUICK_WORK) is None


def fit_exact(survey: Survey, training: Training, seed: int = 0, threads: int = 1) -> TreePlan:
    """The plan of least estimated squared error among all that keep to the budget.

    For each cell c of each affordable set of columns S (Logé 2021, section 9.3.1),

        V(S, c) = min(loss(S, c), min over j of the sum of V(S + j, c') over the cells c' into which j divides c)

    where the loss is that of `CellTable`'s shrunk means, and each further branch must save one row's noise.
    A column that is known at the start, or whose question has been asked, is free. After a skip that training seldom
    saw there, or a new category, the plan is the best one for the remaining budget.
    Nothing is random or threaded: `seed` and `threads` are what all planners take.
    """
    if obstacle := _obstacle(survey, training, _MAX_WORK):
        raise ValueError(f"exact planning needs a small table of discrete answers, but {obstacle}")
    return _Programme(survey, training).tree()


def _obstacle(survey: Survey, training: Training, limit: int) -> str | None:
    distinct = 1
    for column, answers in enumerate(training.answers.T):
        levels = len(np.unique(answers))
        if levels > MAX_LEVELS:
            return f"column {column} has {levels} different answers, and the limit is {MAX_LEVELS}"
        distinct = min(distinct * levels, len(answers))
    work, waiting = 0, deque([Columns()])
    while waiting:
        columns = waiting.popleft()
        for column in _within_reach(survey, columns):
            if column > max(columns, default=-1):
                waiting.append(columns | {column})
                # Any of a set's columns may have been skipped.
                work += _WORK_PER_SET + distinct * training.targets.shape[1] + _WORK_PER_STATE * 2 ** (len(columns) + 1)
        if work > limit:
            return f"the budget allows too many sets of the {len(survey.question_of)} columns"
    return None


def _within_reach(survey: Survey, columns: Columns) -> list[int]:
    """The other columns that are revealed already, or that one more question can reveal."""
    asked = np.zeros((1, len(survey.costs)), bool)
    asked[0, [survey.question_of[column] for column in columns if survey.question_of[column] != KNOWN]] = True
    reached = np.flatnonzero(survey.revealed(asked | survey.affordable(asked))[0])
    return [column for column in reached.tolist() if column not in columns]


class _Programme:
    """A state is the columns that were `used` up, those of them that `told` something, and a cell of the latter."""

    def __init__(self, survey: Survey, training: Training) -> None:
        self._survey, self._table = survey, CellTable(training)
        self._tie = _TIE * self._table[Columns()].noise
        self._solved: dict[tuple[Columns, Columns], tuple[Floats, Integers]] = {}
        self._nodes: list[dict[str, Any]] = []

    def tree(self) -> TreePlan:
        self._grow(Columns(), Columns(), 0)
        return TreePlan(**{name: np.array([node[name] for node in self._nodes]) for name in self._nodes[0]})  # type: ignore[arg-type]

    def _solve(self, told: Columns, used: Columns) -> tuple[Floats, Integers]:
        """Each cell's least loss, and the column to read next."""
        if (told, used) not in self._solved:
            cells = self._table[told]
            least, choice = cells.loss.copy(), np.full(len(cells.loss), NONE)
            # Of equally good columns, a free one comes first.
            for column in sorted(_within_reach(self._survey, used), key=lambda c: self._question(c, used) != DONE):
                finer = self._table[told | {column}]
                parents = cells.cell_of[finer.member]
                loss: Array = np.bincount(parents, self._solve(told | {column}, used | {column})[0])
                # Without a toll on each further branch, the best of many useless columns would seem to gain.
                loss = loss + (np.bincount(parents) - 1) * finer.noise
                better = (loss < least - self._tie * cells.counts) & (np.bincount(parents) > 1)
                least[better], choice[better] = loss[better], column
            self._solved[told, used] = least, choice
        return self._solved[told, used]

    def _question(self, column: int, used: Columns) -> int:
        """What must be asked before this column can be read."""
        question_of = self._survey.question_of
        free = question_of[column] == KNOWN or any(question_of[other] == question_of[column] for other in used)
        return DONE if free else int(question_of[column])

    def _leaf(self, cells: Cells, cell: int) -> int:
        node = {"question": DONE, "column": NONE, "threshold": 0.0, "equals": False, "children": [NONE] * 3}
        self._nodes.append(node | {"intercept": self._table.centre + cells.estimate[cell], "error": cells.error[cell]})
        return len(self._nodes) - 1

    def _grow(self, told: Columns, used: Columns, cell: int) -> int:
        """Add a state's subtree, and return its root."""
        table, cells = self._table, self._table[told]
        root, column = self._leaf(cells, cell), int(self._solve(told, used)[1][cell])
        if column == NONE:
            return root

        finer, levels, unordered = table[told | {column}], table.levels[column], bool(self._survey.categories[column])
        parts = dict(sorted(table.stand_ins(told | {column}, column, cells.member[cell]).items()))
        source, skipped = parts.pop(len(levels), (cells, cell))
        common = source is finer and finer.counts[skipped] >= _SKIPPING_ROWS
        answers = levels[list(parts)]
        # One test for each answer. A number that training lacks goes with the nearest, so the last test takes any.
        cuts = answers if unordered or len(answers) == 1 else answers[:-1] / 2 + answers[1:] / 2
        tests = [self._nodes[root] | {"column": column, "threshold": cut, "equals": unordered} for cut in cuts]
        tests[0]["question"] = self._question(column, used)
        self._nodes[root:] = tests

        used |= {column}
        branches = [
            self._grow(told | {column}, used, part) if source is finer else self._leaf(source, part)
            for source, part in parts.values()
        ]
        unknown = self._grow(told, used, cell) if unordered or not common else NONE
        missing = self._grow(told | {column}, used, skipped) if common else unknown
        others = [*range(root + 1, root + len(tests)), unknown if unordered else branches[-1]]
        for test, branch, other in zip(tests, branches, others, strict=False):
            test["children"] = [branch, other, missing]
        return root
