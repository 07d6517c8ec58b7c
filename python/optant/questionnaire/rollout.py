"""The rollout tree, and the best fixed set of questions."""

import numpy as np

from optant._core import questionnaire as core
from optant.questionnaire.features import Features, features_of, standardise
from optant.questionnaire.plan import DONE, KNOWN, Survey, Training
from optant.questionnaire.tree_plan import MISSING, NONE, NUMBER, TreePlan
from optant.support.types import Array, Floats, Integers

# Less than the interview allows, so that rounding cannot make a plan overspend.
_SLACK = 5e-10


def fit_rollout(survey: Survey, training: Training, seed: int = 0, threads: int = 1) -> TreePlan:
    """A tree that branches on answers, and then asks for the columns of a linear model.

    A node is worth RSS + 2 s^2 k: the residual sum of squares of the forward-selected ridge model that its budget still
    allows, with k columns and residual variance s^2. A split on an answer already given is free; any other spends a
    question. A node splits if its children gain more than s^2 (2 ln(8 P) + k ln P), where P is the number of features
    plus 2, and each keeps 25 rows. With classes, logistic regressions on the chosen columns give the probabilities,
    and their deviance must fall by as much.

    A skipped question leads to the best questions that remain. Where that would take too many nodes, or the question
    reveals several columns, the mean stands in. Answers beyond the range of a node's rows count as its ends.
    Nothing is random, and the threads do not change the result.
    """
    return _fit(survey, training, threads, adaptive=True)


def fit_fixed(survey: Survey, training: Training, seed: int = 0, threads: int = 1) -> TreePlan:
    """The best questions to put to everyone: only a skip changes what is asked.

    Two sets compete: those that `fit_rollout` asks most, and the best for a linear model. For the latter, every
    affordable set is tried if there are at most a few thousand; otherwise exchanges improve on forward selection.
    The prediction may branch on the answers as the rollout tree's does, so the two differ only in what they ask.
    """
    return _fit(survey, training, threads, adaptive=False)


def _fit(survey: Survey, training: Training, threads: int, adaptive: bool) -> TreePlan:
    targets, centre, scale = _scaled_targets(training)
    features = features_of(survey, training.answers, targets)
    rows, first, questions = len(targets), 1 + targets.shape[1], len(survey.costs)
    end = first + len(features.column)
    cells = np.zeros((rows, -(-end // 8) * 8))
    cells[:, 0], cells[:, 1:first], cells[:, first:end] = 1, targets, features.values.T
    question_of = np.concatenate([np.full(first, KNOWN), survey.question_of[features.column]])
    quantiles = (np.arange(1, core.EDGES + 1) * rows - 1) // (core.EDGES + 1)
    skip_column = _skip_columns(survey, features)
    links, numbers, places, weights, spreads = core.grow(
        cells,
        first - 1,
        first + features.modelled,
        np.where(question_of == KNOWN, questions, question_of),
        np.append(survey.costs, 0),
        skip_column != NONE,
        survey.budget * (1 + _SLACK),
        adaptive,
        np.sort(features.values, axis=1)[:, quantiles],
        training.targets.argmax(axis=1) if training.classes else [],
        training.targets.shape[1] if training.classes else 0,
        threads,
    )
    question, split, low, high, skipped = links.T
    branches = _branches(features, split - first, numbers[:, 0], low, high)
    branches["column"] = np.where(skipped == NONE, branches["column"], skip_column[question])
    branches["children"][:, 2] = np.where(skipped == NONE, branches["children"][:, 2], skipped)
    if not training.classes:
        weights *= scale
        weights[places == 0] += centre
    with np.errstate(over="ignore"):
        models = _models(features, np.isnan(training.answers).sum(axis=0) > 0, places - first, weights, spreads)
        error = (np.sqrt(numbers[:, 1]) * scale) ** 2
    return TreePlan(question=question, error=error, softmax=training.classes, **branches, **models)


def _scaled_targets(training: Training) -> tuple[Floats, Floats, float]:
    """Centred targets whose variances sum to 1. They share a scale, because their errors are added."""
    # One of two classes says it all.
    values = np.array(training.targets.T[int(training.classes and training.targets.shape[1] == 2) :], float)
    centre, scales = standardise(values, np.zeros(values.shape, bool))
    scales[~values.any(axis=1)] = 0
    scale = float(np.hypot.reduce(scales)) or 1.0
    return values.T * (scales / scale), centre, scale


def _skip_columns(survey: Survey, features: Features) -> Integers:
    """For each question, and last for none, the column whose absence calls for a new plan, or -1.

    If its absence says something about the target, the models already know what to make of it.
    """
    skip_column = np.full(len(survey.costs) + 1, NONE)
    skip_column[survey.question_of] = np.arange(len(survey.question_of))
    skip_column[np.bincount(survey.question_of % len(skip_column), minlength=len(skip_column)) > 1] = NONE
    telling = features.column[: features.modelled][features.level[: features.modelled] == MISSING]
    skip_column[survey.question_of[telling]] = skip_column[DONE] = NONE
    return skip_column


def _branches(features: Features, split: Array, cut: Floats, low: Array, high: Array) -> dict[str, Array]:
    """Splits of standardised features, where `split` is not negative, as branches on answers."""
    column, threshold, equals = np.full(len(split), NONE), np.zeros(len(split)), np.zeros(len(split), bool)
    children = np.column_stack([low, high, np.where(cut < 0, high, low)])
    for node in np.flatnonzero(split >= 0):
        feature = split[node]
        column[node], level = features.column[feature], features.level[feature]
        if level == NUMBER:
            threshold[node] = features.centre[feature] + cut[node] * features.scale[feature]
        elif level == MISSING:
            children[node] = low[node], low[node], high[node]
        else:
            threshold[node], equals[node], children[node, :2] = level, True, (high[node], low[node])
    return {"column": column, "threshold": threshold, "equals": equals, "children": children}


def _models(features: Features, gappy: Array, used: Array, weights: Floats, spreads: Floats) -> dict[str, Array]:
    """Weights of standardised features as terms. Each node's begin with its constant, where `used` is negative."""
    terms = used >= 0
    intercept, node, feature = weights[~terms], np.cumsum(~terms)[terms] - 1, used[terms]
    column, level = features.column[feature], features.level[feature]
    centre, scale = features.centre[feature], features.scale[feature]
    mean, variance, low, high = spreads[terms].T
    np.subtract.at(intercept, node, weights[terms] * (centre / scale)[:, None])
    # Gaps in training were filled with the mean of all rows, and the weights were fitted to that.
    fill = centre + scale * np.where(gappy[column], np.clip(0, low, high), mean)
    return {
        "intercept": intercept,
        "n_terms": np.bincount(node, minlength=len(intercept)),
        "term_column": column,
        "term_level": level,
        "term_fill": np.where(level == MISSING, 1, fill),
        "term_low": centre + scale * low,
        "term_high": centre + scale * high,
        "term_doubt": np.where(level == MISSING, 0, variance * (weights[terms] ** 2).sum(axis=1)),
        "term_weights": weights[terms] / scale[:, None],
    }
