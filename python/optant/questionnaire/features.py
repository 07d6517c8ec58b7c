"""The standardised features from which the rollout tree builds its linear models."""

from dataclasses import dataclass

import numpy as np

from optant._core import questionnaire as core
from optant.questionnaire.plan import Survey
from optant.questionnaire.tree_plan import MISSING, NUMBER
from optant.support.types import Array, Floats, Integers

# Each thread holds a Gram matrix: 128 MB at this size.
MAX_FEATURES = 4000
_MAX_LEVELS = 64
# In standard deviations. A fiftieth of the rows, however far out, lies at 7.
_FAR = 6


@dataclass(frozen=True, eq=False)
class Features:
    """A feature is a numeric answer, one category of an answer, or the absence of an answer: see `TreePlan`'s levels.

    Attributes:
        values: (features, n), less `centre` and over `scale`; 0 where the answer is missing.
        modelled: This many, in the order of their questions, may enter models. The others only split.
    """

    column: Integers
    level: Integers
    centre: Floats
    scale: Floats
    values: Floats
    modelled: int


def features_of(survey: Survey, answers: Floats, targets: Floats) -> Features:
    """`targets` are centred, and their variances sum to 1."""
    gaps = np.isnan(answers)
    absent = gaps.sum(axis=0)
    telling = _telling(gaps, absent, targets)
    pairs = []
    for column in np.argsort(survey.question_of, kind="stable"):
        if absent[column] < len(answers):
            levels = _levels(answers[~gaps[:, column], column]) if survey.categories[column] else [NUMBER]
            pairs += [(column, level) for level in levels + [MISSING] * int(telling[column])]
    if (modelled := len(pairs)) > MAX_FEATURES:
        raise ValueError(f"the answers hold {modelled:,} numbers and categories; at most {MAX_FEATURES:,} can be used")
    pairs += [(column, MISSING) for column in np.flatnonzero(~telling & (absent >= core.LEAST_LEAF))]
    columns, level = np.array(pairs, np.int64).reshape(-1, 2).T

    values, missing = answers.T[columns].astype(float, copy=False), gaps.T[columns]
    values[level >= 0] = values[level >= 0] == level[level >= 0, None]
    values[level == MISSING] = missing[level == MISSING]
    missing[level == MISSING] = False
    centre, scale = standardise(values, missing)
    far = np.maximum(values.max(axis=1), -values.min(axis=1)) > _FAR
    for at in np.flatnonzero(far & (level == NUMBER)):
        values[at] = without_strays(answers[:, columns[at]], targets)
        centre[[at]], scale[[at]] = standardise(values[at : at + 1], missing[at : at + 1])
    return Features(columns, level, centre, scale, values, modelled)


def without_strays(answers: Floats, targets: Floats) -> Floats:
    """One column, with answers far outside the bulk, such as a code of 999, moved to its ends.

    One of them would flatten a slope. They stay if the targets follow them.
    """
    if (gaps := np.isnan(answers)).all():
        return answers
    low, high = np.quantile(answers[~gaps], [0.02, 0.98], method="nearest")
    bulk = answers[(answers >= low - (high - low)) & (answers <= high + (high - low))]
    clipped = answers.clip(bulk.min(), bulk.max())
    lines = np.array([answers, clipped], float)
    standardise(lines, np.array([gaps, gaps]))
    before, after = np.hypot.reduce(np.abs(lines @ targets), axis=1)
    return np.asarray(clipped if after > before and np.abs(lines[0]).max() > _FAR else answers)


def standardise(values: Floats, missing: Array) -> tuple[Floats, Floats]:
    """Give each line mean 0 and variance 1, in place, and 0 where it is missing. Returns the centres and scales.

    A constant line becomes 0, with its own size for a scale.
    """
    values[missing] = 0
    # Dividing by the largest keeps squares from overflowing or vanishing.
    size = np.maximum(values.max(axis=1), -values.min(axis=1))
    size[size == 0] = 1
    values /= size[:, None]
    present = values.shape[1] - missing.sum(axis=1)
    centre = values.sum(axis=1) / present
    values -= centre[:, None]
    values[missing] = 0
    spread = np.sqrt(np.einsum("ij,ij->i", values, values) / present)
    spread[spread == 0] = 1
    values /= spread[:, None]
    return centre * size, spread * size


def _levels(codes: Floats) -> list[int]:
    """The commonest categories. The rest share the intercept."""
    levels, counts = np.unique(codes, return_counts=True)
    common = np.argsort(-counts, kind="stable")[: 1 if len(levels) == 2 else _MAX_LEVELS]
    return [int(levels[at]) for at in common if counts[at] > 1]


def _telling(gaps: Array, absent: Integers, targets: Floats) -> Array:
    """Whether the targets' mean differs, by more than chance, where each column is missing."""
    rows, columns = gaps.shape
    telling = np.zeros(columns, bool)
    for column in np.flatnonzero((absent >= 5) & (absent < rows)):
        gain = (targets[gaps[:, column]].sum(axis=0) ** 2).sum() / (absent[column] * (1 - absent[column] / rows))
        telling[column] = gain > 4 + 2 * np.log(columns)
    return telling
