"""The cells of a sweep: each policy, under each combination of the values that apply to it."""

import inspect
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from optant.experiments.estimates import ESTIMATE_COLUMNS
from optant.experiments.execution import Case
from optant.experiments.settings import describe_settings, describe_value, settings_of, with_settings
from optant.model.blocks import Settings, Simulable
from optant.support.checks import on_offer

MOST_CELLS = 1_000_000
TAKEN_NAMES = ("policy", "rejected", *ESTIMATE_COLUMNS)


@dataclass(frozen=True)
class Cell:
    """A policy's name and, for each swept name that applies to it, the place of its value."""

    policy: str
    places: dict[str, int]


@dataclass(frozen=True)
class Grid:
    """`values` holds each swept name's values as they stand in a table. `on_problem` lists the problem's names."""

    values: dict[str, list[Any]]
    on_problem: list[str]
    cells: list[Cell]

    def column(self, name: str) -> str:
        """A swept name's heading, kept apart from the estimates' own."""
        return f"{'problem' if name in self.on_problem else 'policy'}.{name}" if name in TAKEN_NAMES else name

    def values_of(self, cell: Cell) -> dict[str, Any]:
        return {name: self.values[name][place] for name, place in cell.places.items()}

    def name_of(self, cell: Cell, without: Iterable[str] = ()) -> str:
        hidden = set(without)
        shown = describe_settings({name: value for name, value in self.values_of(cell).items() if name not in hidden})
        return f"{cell.policy} ({shown})" if shown else cell.policy

    def places_of(self, fixed: Mapping[str, Any]) -> dict[str, int]:
        places = {}
        for name, given in fixed.items():
            if name not in self.values:
                raise ValueError(f"{name!r} was not swept. {on_offer(name, self.values)}")
            value = describe_value(given)
            found = [place for place, other in enumerate(self.values[name]) if _same(value, other)]
            if not found:
                raise ValueError(f"{name}={given!r} is none of the swept values, which are {self.values[name]}")
            places[name] = found[0]
        return places


def build_grid(
    problem: Simulable, policies: Mapping[str, Any], over: Mapping[str, Iterable[Any]], settings: Settings
) -> tuple[Grid, list[Case]]:
    """Every cell is checked here, before anything runs."""
    if not isinstance(over, Mapping):
        raise TypeError(f"over must be a dict from names to lists of values, not {over!r}")
    values = {name: _read_values(name, listed) for name, listed in over.items()}
    of_problem, of_policies = _sides(list(values), problem, policies)
    if settings.horizon is not None and "horizon" in of_problem.values():
        raise ValueError("horizon is both swept and given: leave one out")
    counts = [math.prod(len(values[name]) for name in (*of_problem, *own)) for own in of_policies.values()]
    if sum(counts) > MOST_CELLS:
        raise ValueError(f"the sweep has {sum(counts):,} cells, and the limit is {MOST_CELLS:,}")

    def variants(owner: Any, names: Mapping[str, str]) -> list[tuple[dict[str, int], Any]]:
        found = []
        for combination in itertools.product(*(range(len(values[name])) for name in names)):
            places = dict(zip(names, combination, strict=True))
            found.append((places, with_settings(owner, {names[name]: values[name][at] for name, at in places.items()})))
        return found

    versions = {name: variants(policy, of_policies[name]) for name, policy in policies.items()}
    grid = Grid({name: _labels(name, listed) for name, listed in values.items()}, list(of_problem), [])
    cases = []
    for problem_places, variant in variants(problem, of_problem):
        for name, own in versions.items():
            for policy_places, policy in own:
                grid.cells.append(Cell(str(name), problem_places | policy_places))
                made = policy(variant) if _takes_problem(policy) else policy
                cases.append(Case(variant, made, settings, f"the cell {grid.name_of(grid.cells[-1])}"))
    return grid, cases


def _sides(
    names: list[str], problem: Simulable, policies: Mapping[str, Any]
) -> tuple[dict[str, str], dict[str, dict[str, str]]]:
    """For the problem and for each policy, the setting behind each swept name that applies to it."""
    problem_has = settings_of(problem)
    policy_has = {label: settings_of(policy) for label, policy in policies.items()}
    of_problem: dict[str, str] = {}
    of_policies: dict[str, dict[str, str]] = {label: {} for label in policies}
    for name in names:
        in_problem, in_policy = name.removeprefix("problem."), name.removeprefix("policy.")
        owners = [label for label, has in policy_has.items() if in_policy in has]
        if in_problem in problem_has and owners:
            raise ValueError(f"both the problem and a policy have {name!r}: write 'problem.{name}' or 'policy.{name}'")
        if in_problem in of_problem.values() or any(in_policy in own.values() for own in of_policies.values()):
            raise ValueError(f"over names {name!r} twice, with and without its prefix")
        if in_problem in problem_has:
            of_problem[name] = in_problem
        elif not owners:
            known = dict.fromkeys(itertools.chain(*policy_has.values(), problem_has))
            raise ValueError(f"neither the problem nor a policy has {name!r}. {on_offer(name, known)}")
        for label in owners:
            of_policies[label][name] = in_policy
    return of_problem, of_policies


def _takes_problem(policy: Any) -> bool:
    return inspect.isfunction(policy) and list(inspect.signature(policy).parameters) == ["problem"]


def _read_values(name: object, listed: Iterable[Any]) -> list[Any]:
    # A set has no fixed order, so a checkpoint could not tell its cells apart.
    if not isinstance(name, str) or isinstance(listed, str | set | Mapping) or not isinstance(listed, Iterable):
        raise TypeError(f"over needs a list of values for each name, not {name!r}: {listed!r}")
    if not (values := list(itertools.islice(listed, MOST_CELLS + 1))):
        raise ValueError(f"over has no values for {name!r}")
    return values


def _labels(name: str, values: list[Any]) -> list[Any]:
    """Values that print alike, as two lambdas do, are numbered."""
    labels = list(map(describe_value, values))
    counts = Counter(map(repr, labels))
    for place, (value, label) in enumerate(zip(values, labels, strict=True)):
        if counts[repr(label)] > 1:
            if isinstance(value, str) or not isinstance(label, str | tuple):
                raise ValueError(f"over lists {name}={label!r} more than once")
            labels[place] = f"{label} #{place + 1}"
    return labels


def _same(value: Any, other: Any) -> bool:
    numbers = isinstance(value, float) and isinstance(other, float)
    return bool(math.isclose(value, other, rel_tol=1e-12) if numbers else value == other)
