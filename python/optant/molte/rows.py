"""One experiment of a MOLTE sheet, as plain values."""

from dataclasses import dataclass

OFFLINE_SCORE = "offline_score"
ONLINE_SCORE = "online_score"


@dataclass(frozen=True)
class PolicyCell:
    """`IE` has neither a `parameter` nor `tuned`, `IE(1.7)` has the first, and `IE(*)` the second."""

    name: str
    parameter: float | None = None
    tuned: bool = False

    def __str__(self) -> str:
        if self.tuned:
            return f"{self.name}(*)"
        return self.name if self.parameter is None else f"{self.name}({self.parameter:.15g})"


@dataclass(frozen=True, kw_only=True)
class Row:
    """A problem, a prior and the policies to compare. Case and blanks in names are ignored.

    Attributes:
        problem: The name of a problem class.
        arguments: The numbers after it: (50, 0.45, 100) for `GPR(50, 0.45;100)`.
        prior: MLE, uninformative, Default, Given, or a registered name.
        budget: The measurements, as a multiple of the number of alternatives. The product is rounded up.
        correlated: Whether the prior relates the alternatives.
        online: Whether every reward counts, or only the final recommendation.
        policies: The first is the reference.
        noise_level: For a surface, the noise's standard deviation as a share of the truth's range.
        prior_file: The file behind `Given`, and behind the class INanoparticleDesign.
    """

    problem: str
    arguments: tuple[float, ...] = ()
    prior: str = "MLE"
    budget: float
    correlated: bool = False
    online: bool = False
    policies: tuple[PolicyCell, ...] = ()
    noise_level: float = 0.2
    prior_file: str | None = None

    def __post_init__(self) -> None:
        # A cell's text, such as "Offline", would count as true.
        for name in ("correlated", "online"):
            if getattr(self, name) not in (True, False):
                raise TypeError(f"{name} must be True or False, not {getattr(self, name)!r}")
        if not all(isinstance(cell, PolicyCell) for cell in self.policies):
            raise TypeError(f"policies must be PolicyCells, such as PolicyCell('IE', 1.7), not {self.policies!r:.200}")

    @property
    def score(self) -> str:
        """The normalised measure by which policies are compared."""
        return ONLINE_SCORE if self.online else OFFLINE_SCORE

    @property
    def objective(self) -> str:
        """The measure that tuning lowers. As in MOLTE, it is not normalised."""
        return "regret" if self.online else "opportunity_cost"
