"""Tables go to stdout, and everything else to stderr."""

import os
import sys
from pathlib import Path

from jaxbandit.cli.options import Formats
from jaxbandit.results import text
from jaxbandit.results.result import Result


def say(message: str) -> None:
    print(message, file=sys.stderr)


def check_picture(path: Path | None, theory: bool = False) -> None:
    """Refuse before the work, not after it."""
    if path is None:
        if theory:
            raise ValueError("--theory draws on the plot; add --plot FILE")
    elif path.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ValueError(f"the plot's file must end in .png, .pdf or .svg, not {path.name!r}")
    elif not path.parent.is_dir():
        raise ValueError(f"cannot write {path}: there is no folder {path.parent}")
    elif path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise ValueError(f"cannot write {path}: it is a folder, or is protected")


def write(records: text.Records, form: Formats) -> None:
    as_text = {Formats.table: text.aligned, Formats.csv: text.as_csv, Formats.json: text.as_json}[form]
    print(as_text(records), flush=True)


def show(result: Result, form: Formats, picture: Path | None, theory: bool) -> None:
    write(result.records, form)
    if form is Formats.table or "WARNING" in result.caption:
        say(result.caption)
    if picture is not None:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(7, 4.5), layout="constrained")
        result.plot(theory=theory, ax=figure.add_subplot())
        figure.savefig(picture, dpi=130)
