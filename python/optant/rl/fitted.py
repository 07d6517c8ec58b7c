"""Q-values fitted to a batch of transitions with any scikit-learn regressor."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from optant.dp.mdp import MDP
from optant.model.problem import Problem
from optant.rl.experience import Experience
from optant.rl.features import Tried, encoded, repeating_columns
from optant.rl.iteration import iterate
from optant.rl.learned import QPolicy
from optant.rl.regression import Choices, Layer, Learner, QFunction, learn_backward
from optant.rl.sources import MANY_EPISODES, check_criterion, experience_from
from optant.rl.task import Batch, Task, Variables, rows_of
from optant.support.blas import one_blas_thread
from optant.support.checks import whole_number
from optant.support.progress import Progress
from optant.support.seeds import resolve_seed
from optant.support.threads import thread_count
from optant.support.types import Array, Floats

# Up to this many actions each get a regression, if each has this many rows.
_FEW_ACTIONS, _ENOUGH_ROWS = 5, 30


class FittedPolicy(QPolicy):
    """Greedy on regressors' predictions. It can be pickled.

    Attributes:
        seed: What fixed the simulation and the regressors' random states.
    """

    def __init__(self, task: Task, functions: Sequence[QFunction], by_step: bool, tried: Tried | None, seed: int):
        super().__init__(task)
        self._functions, self._by_step, self._tried = functions, by_step, tried
        self.seed = seed

    def scores(self, state: Batch, rows: int, t: int) -> Floats:
        features = encoded(self.task.state, state, rows)
        allowed = None if self._tried is None else self._tried.open_to(features)
        if self._by_step:
            return self._functions[t](features, allowed)
        return self._functions[0](_with_step(self.task, features, t), allowed)


def fitted_q(
    source: Any,
    regressor: Any = None,
    *,
    iterations: int | None = None,
    extrapolate: bool | None = None,
    state: Variables | None = None,
    decision: Variables | None = None,
    problem: Problem | None = None,
    discount: float | None = None,
    horizon: int | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    n_jobs: int = -1,
) -> FittedPolicy:
    """Fitted Q iteration: regress reward + discount max_a' Q(s', a') on (s, a), and repeat with the new Q.

    The maximum is over feasible decisions, and is 0 after an end. With a horizon, the step is one more input.

    Args:
        source: A log or an `Experience`; or a `Problem` or an `MDP`, to be run for `episodes` with random decisions.
        regressor: Any scikit-learn regressor. It is cloned, and sees standardised inputs and targets. The default is
            a forest of extremely randomised trees, which is regrown a few times and iterated to its fixed point.
        iterations: The number of fits, which is how many steps Q looks ahead. By default, until the steps left out
            weigh 0.001 or the values settle.
        extrapolate: Whether a decision that was never tried at a logged state may take the regressor's value. By
            default it may not, and continuous variables are ignored in telling states apart. A decision that was
            tried nowhere is always unknown.
        state, decision, problem, discount, horizon: As for `Experience`.
        seed: Fixes the simulation, and each `random_state` that the regressor leaves open.
        n_jobs: Threads for the default forest. The result does not depend on it.
    """
    iterations = None if iterations is None else whole_number("iterations", iterations, low=1)
    _check_regressor(regressor)
    seed, threads = resolve_seed(seed), thread_count(n_jobs)
    log = experience_from(
        source,
        state=state,
        decision=decision,
        problem=problem,
        discount=discount,
        horizon=horizon,
        episodes=episodes,
        seed=seed,
    )
    task = log.task
    check_criterion(log)
    batch = _Batch(log, extrapolate)
    layer = batch.closed_layer()
    layer = layer._replace(
        choices=layer.choices._replace(features=_with_step(task, layer.choices.features, log.t[batch.rows])),
        next_features=_with_step(task, layer.next_features, log.t[batch.rows][layer.onward] + 1),
    )
    learner = batch.learner(regressor, np.zeros(len(log), int), seed, threads)
    with Progress("Fitting") as progress, one_blas_thread():
        function = iterate(layer, learner, task.discount, task.horizon, iterations, progress)
    return FittedPolicy(task, [function], False, batch.tried, seed)


def backward_q(
    source: Any,
    regressor: Any = None,
    *,
    extrapolate: bool | None = None,
    state: Variables | None = None,
    decision: Variables | None = None,
    problem: Problem | None = None,
    discount: float | None = None,
    horizon: int | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    n_jobs: int = -1,
) -> FittedPolicy:
    """Learn one step at a time, from the last: Q_t(s, a) = E[reward + discount max_a' Q_{t+1}(s', a')].

    Each step is fitted once, on its own transitions, so nothing is iterated and nothing can diverge. It needs a
    horizon, or a log with many longest episodes, all done. The arguments are those of `fitted_q`.
    """
    _check_regressor(regressor)
    seed, threads = resolve_seed(seed), thread_count(n_jobs)
    if horizon is None and isinstance(source, Problem | MDP) and source.horizon is None:
        raise ValueError("backward_q learns one step at a time, so it needs a horizon: give one, or use fitted_q")
    log = experience_from(
        source,
        state=state,
        decision=decision,
        problem=problem,
        discount=discount,
        horizon=horizon,
        episodes=episodes,
        seed=seed,
    )
    if log.task.horizon is None:
        log.check_steps()
        longest = log.ended[log.t == log.t.max()]
        if not longest.all():
            raise ValueError("the log's longest episodes are not done: give horizon=, or use fitted_q")
        # An episode that was long by chance would teach that all must end there.
        if len(longest) < min(MANY_EPISODES, (log.episode[-1] + 1) / 2):
            raise ValueError(
                f"only {len(longest)} of the log's episodes last {log.t.max() + 1} steps, so that may be no limit: "
                "give horizon= if it is one, or use fitted_q"
            )
        log = log.with_task(horizon=int(log.t.max()) + 1)
    steps = log.task.horizon or 0
    batch = _Batch(log, extrapolate)
    learner = batch.learner(regressor, log.t, seed, threads)
    with Progress("Fitting") as progress, one_blas_thread():

        def layer_at(t: int) -> Layer:
            progress(1 - (t + 1) / steps)
            return batch.layer(np.flatnonzero(log.t == t))

        functions = learn_backward(layer_at, steps, learner, log.task.discount)
    return FittedPolicy(log.task, functions, True, batch.tried, seed)


class _Batch:
    """An `Experience` as the arrays that the regressions take."""

    def __init__(self, log: Experience, extrapolate: bool | None) -> None:
        if extrapolate not in (None, True, False):
            raise TypeError(f"extrapolate must be True, False or None, not {extrapolate!r}")
        self._log = log
        task = log.task
        if task.horizon is not None and len(logged := np.unique(log.t)) < task.horizon:
            missing = np.append(logged != np.arange(len(logged)), True).argmax()
            raise ValueError(f"the log has no transition at t={missing}, of {task.horizon} steps that count from 0")
        self._described = encoded(task.decision, task.decision_grid, task.n_actions, numbers_are_ordered=True)
        self._choices = Choices(
            encoded(task.state, log.states, len(log)),
            log.actions,
            encoded(task.decision, log.decisions, len(log), numbers_are_ordered=True),
        )
        self.rows = np.arange(len(log))
        features = self._choices.features
        if extrapolate is None:
            self._compared = repeating_columns(features, task.n_actions)
        else:
            self._compared = np.arange(0 if extrapolate else features.shape[1])
        self.tried = self._tried()

    def _tried(self) -> Tried | None:
        kept = self._choices.at(self.rows)
        if not self._compared.size or not self.rows.size:
            return None
        return Tried(kept.features, kept.actions, self._log.task.n_actions, self._compared)

    def learner(self, regressor: Any, layers: Array, seed: int, threads: int) -> Learner:
        """Separate regressions resolve small differences between a few actions. Many must share their rows."""
        n_actions, actions = self._log.task.n_actions, self._log.actions
        counts = np.unique(layers * n_actions + actions, return_counts=True)[1]
        on_grid = np.allclose(self._described[actions], np.asarray(self._choices.action_features), rtol=1e-9, atol=0)
        separate = on_grid and n_actions <= _FEW_ACTIONS and counts.min() >= _ENOUGH_ROWS
        return Learner(n_actions, regressor, None if separate else self._described, seed, threads)

    def layer(self, rows: Array) -> Layer:
        log, task = self._log, self._log.task
        onward = ~log.ended[rows]
        following, count = rows_of(log.next_states, rows[onward]), int(onward.sum())
        features = encoded(task.state, following, count)
        allowed = task.allowed(following, count, log.t[rows[onward]] + 1)
        if self.tried is not None:
            allowed &= self.tried.open_to(features)
        return Layer(self._choices.at(rows), log.rewards[rows], onward, features, allowed)

    def closed_layer(self) -> Layer:
        """All transitions, but for those to a state where no feasible decision can have a value."""
        while self.rows.size:
            layer = self.layer(self.rows)
            taken = np.bincount(layer.choices.actions, minlength=self._log.task.n_actions) > 0
            stuck = ~(layer.next_allowed & taken).any(axis=1)
            if not stuck.any():
                return layer
            self.rows = np.delete(self.rows, np.flatnonzero(layer.onward)[stuck])
            self.tried = self._tried()
        raise ValueError("no transition leads to a state where a logged decision is feasible")


def _with_step(task: Task, features: Floats, t: int | Array) -> Floats:
    return features if task.horizon is None else np.column_stack([features, np.broadcast_to(t, len(features))])


def _check_regressor(regressor: Any) -> None:
    if regressor is None:
        return
    from sklearn.base import is_classifier

    usable = all(hasattr(regressor, method) for method in ("fit", "predict", "get_params"))
    if (
        not usable
        or isinstance(regressor, type)
        or (hasattr(regressor, "__sklearn_tags__") and is_classifier(regressor))
    ):
        raise TypeError(f"regressor must be a scikit-learn regressor, such as MLPRegressor(), not {regressor!r}")
