"""How any learned policy is asked for a decision."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from optant.dp.states import alone, as_batch
from optant.model.policies import single
from optant.model.quantities import Values, describe_row
from optant.rl.task import Batch, Task
from optant.support.checks import on_offer, whole_number
from optant.support.types import Array


def read_question(task: Task, values: dict[str, Any]) -> tuple[dict[str, Array], tuple[int, ...], int]:
    """The state as rows, the shape that it came in, and the step."""
    if task.horizon is not None and "t" not in values:
        raise ValueError("this policy was learned with a horizon, so it needs the step: t=0 is the first")
    t = whole_number("t", values.pop("t", 0), low=0)
    return *as_batch(task.state, values), t


def as_answer(decisions: Batch, shape: tuple[int, ...]) -> Any:
    return alone({name: d.reshape(*shape, *d.shape[1:]) if shape else single(d) for name, d in decisions.items()})


def check_step(task: Task, t: int) -> None:
    if task.horizon is not None and t >= task.horizon:
        raise ValueError(f"this policy was learned for {task.horizon} steps, so it has no decision at t={t}")


def check_offered(task: Task, offered: Iterable[str], constants: Collection[str]) -> None:
    offered = [name for name in offered if name not in constants]
    for name in task.state:
        if name not in offered:
            raise ValueError(f"this policy was learned with the state {name!r}. {on_offer(name, offered)}")


def simulated_state(task: Task, values: Values) -> dict[str, Array]:
    """The problem's spaces need not be those that the policy was learned on."""
    for name, space in task.state.items():
        if (wrong := space.misfits(values[name])) is not None:
            found = describe_row(values, [name], np.argwhere(wrong)[0][0])
            raise ValueError(f"this policy was learned on {space}, so it has no decision for {found}")
    return {name: space.cast(values[name]) for name, space in task.state.items()}
