"""What a questionnaire is compared with, besides the best fixed subset."""

from dataclasses import replace

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from optant.questionnaire.plan import DONE, KNOWN, Survey, Training
from optant.questionnaire.tree_plan import NONE, TreePlan

_LEAF_ROWS = 10
_FREE_LEVELS = 2
# scikit-learn's trees hold float32, and sum it.
_WIDEST = 1e30


def fit_decision_tree(survey: Survey, training: Training, seed: int, threads: int) -> TreePlan:
    """A tree as deep as the most questions that the budget buys, and a little deeper if some answers are free.

    A branch ends at the first split whose question it cannot afford.
    """
    free = min(int((survey.question_of == KNOWN).sum()), _FREE_LEVELS)
    depth = int(survey.within_budget(np.sort(survey.costs).cumsum()).sum()) + free
    learner = DecisionTreeRegressor(max_depth=max(depth, 1), min_samples_leaf=_LEAF_ROWS, random_state=seed % 2**32)
    centre, scale = training.targets.mean(axis=0), training.targets.std(axis=0).max() or 1.0
    tree = learner.fit(training.answers.clip(-_WIDEST, _WIDEST), (training.targets - centre) / scale).tree_
    left, right, column = tree.children_left, tree.children_right, np.maximum(tree.feature, NONE)
    children = np.column_stack([left, right, np.where(tree.missing_go_to_left, left, right)])
    question = np.where(column == NONE, DONE, survey.question_of[column])
    asked = np.zeros((len(question), len(survey.costs)), bool)
    for node in np.flatnonzero(column != NONE):
        asked[node, question[node]] |= question[node] != DONE
        asked[children[node]] = asked[node]
    beyond = ~survey.within_budget(asked @ survey.costs)
    question[beyond], children[beyond] = DONE, NONE
    means, error = tree.value[:, :, 0] * scale + centre, tree.impurity.clip(0) * len(centre) * scale**2
    return TreePlan(question, column, tree.threshold, np.zeros(len(column), bool), children, means, error)


def all_known(survey: Survey) -> Survey:
    """The survey in which a plan may read every answer."""
    return replace(survey, question_of=np.full_like(survey.question_of, KNOWN), budget=0.0)
