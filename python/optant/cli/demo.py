"""`optant demo`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer


def demo(
    out: Annotated[Path, typer.Option(help="The folder for the plots.", file_okay=False)] = Path("optant-demo"),
    replications: Annotated[int, typer.Option(help="Replications of the bandit comparison.", min=2)] = 1_000_000,
) -> None:
    """Order a restaurant's food, run a battery and compare bandit policies; print the gains and save the plots."""
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise typer.BadParameter(f"cannot make the folder {out}: {error.strerror}", param_hint="--out") from None

    import matplotlib

    matplotlib.use("Agg")
    from optant.cli import demo_cases

    cases: dict[str, Callable[[], demo_cases.Outcome]] = {
        "restaurant": demo_cases.restaurant,
        "battery": demo_cases.battery,
        "bandits": lambda: demo_cases.offers(replications),
    }
    for name, case in cases.items():
        lines, figure = case()
        path = out / f"{name}.png"
        figure.savefig(path, dpi=130)
        print(*lines, f"Plot: {path}\n", sep="\n  ", flush=True)
