"""Choosing a planner on held-out rows, beside the baselines."""

from collections.abc import Iterator

import numpy as np

from optant.questionnaire.baselines import all_known, fit_decision_tree
from optant.questionnaire.goal import Goal
from optant.questionnaire.losses import Planner
from optant.questionnaire.plan import Plan, Survey, Training, interview
from optant.questionnaire.rollout import fit_rollout
from optant.questionnaire.summary import ALL, FIXED, TREE, Summary
from optant.support.progress import Report
from optant.support.types import Array, Floats

_FOLDS = 5
# With this many rows held out, further folds are fitted only for a small table, and while the choice is in doubt.
_ENOUGH_ROWS = 750
_SMALL_CELLS = 100_000
_SURE_ERRORS = 3.0


def choose_plan(
    planners: dict[str, Planner],
    insist: bool,
    goal: Goal,
    survey: Survey,
    training: Training,
    seed: int,
    threads: int,
    report: Report,
) -> tuple[Plan, Summary]:
    """The planner of least held-out loss, fitted on all rows. `planners` holds `FIXED`, which wins ties.

    Unless told to `insist` on an adaptive planner, the fixed subset competes too.
    """
    entrants = {name: (planner, survey) for name, planner in planners.items()}
    entrants |= {TREE: (fit_decision_tree, survey), ALL: (fit_rollout, all_known(survey))}
    results = {name: np.zeros((3, 0)) for name in entrants}
    for held in _folds(training, seed):
        past, new = training.at(~held), training.at(held)
        for name, (planner, terms) in entrants.items():
            plan = goal.fit(planner, terms, past, seed, threads)
            results[name] = np.hstack([results[name], _tried(plan, goal, terms, new)])
        count = results[FIXED].shape[1]
        report(count / len(held) * _FOLDS / (_FOLDS + 1))
        large = training.answers.size > _SMALL_CELLS
        if count >= _ENOUGH_ROWS and (large or _settled([results[name][0] for name in planners])):
            break
    results[ALL][1:] = [[len(survey.costs)], [survey.costs.sum()]]
    ranked = sorted(planners, key=lambda name: (results[name][0].sum(), name != FIXED))
    chosen = next(name for name in ranked if not (insist and name == FIXED))
    return goal.fit(planners[chosen], survey, training, seed, threads), Summary.of(results, chosen, goal.measure)


def _folds(training: Training, seed: int) -> Iterator[Array]:
    """The rows to hold out, in turn. Each fold has its share of every class."""
    count = len(training.targets)
    order = np.random.default_rng(seed).permutation(count)
    if training.classes:
        order = order[np.argsort(training.targets[order].argmax(axis=1), kind="stable")]
    folds = np.argsort(order) % _FOLDS
    return (folds == fold for fold in range(min(_FOLDS, count) if count > 2 else 0))


def _tried(plan: Plan, goal: Goal, survey: Survey, new: Training) -> Floats:
    """For each row: its loss, the questions that it was asked, and their cost."""
    seen, asked = interview(plan, survey, new.answers)
    losses = goal.losses(plan, plan.predict(seen, asked)[0], new.targets)
    return np.array([losses, asked.sum(axis=1), asked @ survey.costs])


def _settled(losses: list[Floats]) -> bool:
    """Whether the leader is surely ahead of each other planner, or surely within a hundredth of it."""
    best, *others = sorted(losses, key=np.sum)
    margins = [other - best for other in others]
    return all(
        _SURE_ERRORS * margin.std() / np.sqrt(len(best)) <= margin.mean() + abs(best.mean()) / 100 for margin in margins
    )
