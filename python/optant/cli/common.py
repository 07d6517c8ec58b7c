"""What the commands share: the options for reading a table, and errors without a traceback."""

import contextlib
import re
from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer

_READING = "Reading the table, where the file leaves a doubt"

Table = Annotated[Path, typer.Argument(help="A CSV, TSV or Excel file.", exists=True, dir_okay=False)]
Encoding = Annotated[str | None, typer.Option(help="The text's encoding.", rich_help_panel=_READING)]
Decimal = Annotated[str | None, typer.Option(help="The decimal mark.", rich_help_panel=_READING)]
Thousands = Annotated[str | None, typer.Option(help="The thousands mark.", rich_help_panel=_READING)]
DayFirst = Annotated[
    bool | None, typer.Option("--dayfirst/--monthfirst", help="How to read 01/02/2020.", rich_help_panel=_READING)
]
Sheet = Annotated[str | None, typer.Option(help="The workbook's sheet.", rich_help_panel=_READING)]


@contextlib.contextmanager
def explained() -> Iterator[None]:
    """Ends the command on an error that is the input's fault, naming options as the command line has them."""
    try:
        yield
    except (ValueError, TypeError, OSError) as error:
        message = "\n".join([str(error), *getattr(error, "__notes__", [])])
        message = message.replace("dayfirst=True", "--dayfirst").replace("dayfirst=False", "--monthfirst")
        message = re.sub(r"\b(encoding|decimal|thousands|dayfirst|sheet)=", r"--\1 ", message)
        message = re.sub(r"^noise_sd\b", "--noise-sd", message)
        typer.echo(f"Error: {message}", err=True)
        raise typer.Exit(1) from error


def column_names(columns: Container[object], given: Sequence[str]) -> list[str]:
    """Names may come one to an option, or with commas between."""
    return [name.strip() for text in given for name in ([text] if text in columns else text.split(","))]


def check_output(out: Path, *inputs: Path, option: str = "--out") -> None:
    """Before the work, not after it."""
    if not out.resolve().parent.is_dir():
        raise ValueError(f"cannot write {out}: there is no folder {out.parent}")
    if out.exists() and any(out.samefile(path) for path in inputs):
        raise ValueError(f"{option} {out} would overwrite an input: give another name")
