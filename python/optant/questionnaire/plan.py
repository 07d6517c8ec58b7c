"""What every planner takes and gives, and the interview that keeps a plan to its budget."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from optant.support.types import Array, Floats, Integers

DONE = -1
KNOWN = -1
# Costs such as 0.1 do not add up exactly.
_SLACK = 1e-9


@dataclass(frozen=True, eq=False)
class Survey:
    """What can be asked.

    Attributes:
        categories: For each column, its number of unordered categories, coded 0, 1, ...; 0 if it is numeric or ordinal.
        question_of: For each column, the question that reveals it, or `KNOWN` if it is known at the start.
        costs: For each question, above 0. A skipped question costs as much as an answered one.
    """

    categories: Integers
    question_of: Integers
    costs: Floats
    budget: float

    def revealed(self, asked: Array) -> Array:
        """The columns (n, p) that these questions (n, questions) reveal."""
        return np.asarray(np.column_stack([asked, np.ones(len(asked), bool)])[:, self.question_of])

    def affordable(self, asked: Array) -> Array:
        """The questions (n, questions) that may come next."""
        return np.asarray(~asked & self.within_budget((asked @ self.costs)[:, None] + self.costs))

    def check_next(self, asked: Array, questions: Integers) -> None:
        if not self.affordable(asked)[np.arange(len(asked)), questions].all():
            raise ValueError("the plan asks a question twice, or one beyond the budget")

    def within_budget(self, spent: Floats) -> Array:
        return np.asarray(spent <= self.budget * (1 + _SLACK))


class Training(NamedTuple):
    """Past answers (n, p), NaN where missing, and targets (n, k): numbers or, with `classes`, a 0 or 1 per class."""

    answers: Floats
    targets: Floats
    classes: bool = False

    def at(self, rows: Array) -> "Training":
        return Training(self.answers[rows], self.targets[rows], self.classes)


class Plan(Protocol):
    """`answers` (n, p) is NaN wherever nothing is known: not asked, or skipped. `asked` is boolean, (n, questions).

    Both methods work at any point of an interview, and a row's result does not depend on the other rows.
    """

    def next_questions(self, answers: Floats, asked: Array) -> Integers:
        """Each row's next question, or `DONE`."""

    def predict(self, answers: Floats, asked: Array) -> tuple[Floats, Floats]:
        """Predictions (n, k), which are probabilities for classes, and the expected loss (n,) of each.

        Unless the plan has a loss of the user's, that is the squared error summed over the k columns.
        """


def interview(plan: Plan, survey: Survey, answers: Floats) -> tuple[Floats, Array]:
    """What the plan gets to see of these answers, and what it asks."""
    asked = np.zeros((len(answers), len(survey.costs)), bool)
    seen = np.where(survey.revealed(asked), answers, np.nan)
    rows = np.arange(len(answers))
    while rows.size:
        questions = plan.next_questions(seen[rows], asked[rows])
        rows, questions = rows[questions != DONE], questions[questions != DONE]
        survey.check_next(asked[rows], questions)
        asked[rows, questions] = True
        seen[rows] = np.where(survey.revealed(asked[rows]), answers[rows], np.nan)
    return seen, asked
