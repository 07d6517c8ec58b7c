"""The `optant` command. Each subcommand imports what it needs when it runs, so that `--help` is quick."""

import typer

from optant.cli.demo import demo
from optant.cli.fit import fit
from optant.cli.next import next_experiments
from optant.cli.predict import predict
from optant.cli.questionnaire import questionnaire
from optant.cli.run import run

main = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (demo, fit, predict, run):
    main.command()(command)
main.command("next")(next_experiments)
main.add_typer(questionnaire, name="questionnaire")


@main.callback()
def _about() -> None:
    """Decisions under uncertainty: learned from data, solved exactly, or tuned by simulation."""
