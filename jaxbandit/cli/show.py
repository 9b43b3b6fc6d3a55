"""Tables go to stdout, and everything else to stderr."""

import os
import sys
from pathlib import Path

from jaxbandit.cli.groups import Output
from jaxbandit.cli.options import Formats
from jaxbandit.problems import bootstrap
from jaxbandit.problems.problem import Problem
from jaxbandit.results import text
from jaxbandit.results.result import Result


def say(message: str) -> None:
    print(message, file=sys.stderr)


def check(output: Output, checkpoint: Path | None = None) -> None:
    """Refuse before the work, not after it."""
    if output.plot is None and output.theory:
        raise ValueError("--theory draws on the plot; add --plot FILE")
    if output.plot is not None and output.plot.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ValueError(f"the plot's file must end in .png, .pdf or .svg, not {output.plot.name!r}")
    if output.out is not None and output.out.suffix.lower() != ".json":
        raise ValueError(
            f"--out saves the whole result as .json, not {output.out.name!r}; for a table use --format csv"
        )
    if output.out is not None and checkpoint is not None and output.out.resolve() == checkpoint.resolve():
        raise ValueError("--out and --checkpoint must be different files")
    if output.out is not None and output.out.is_file() and b'"jaxbandit result"' not in output.out.read_bytes()[:99]:
        raise ValueError(f"{output.out} exists and is not a saved result; give --out another name")
    for path in filter(None, (output.plot, output.out)):
        if not path.parent.is_dir():
            raise ValueError(f"cannot write {path}: there is no folder {path.parent}")
        if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
            raise ValueError(f"cannot write {path}: it is a folder, or is protected")


def summary(problem: Problem) -> None:
    records = bootstrap.summary(problem, 0)
    say("\n".join([text.aligned(records, 20), *problem.notes, *filter(None, [bootstrap.doubt(records)]), ""]))


def write(records: text.Records, form: Formats) -> None:
    as_text = {Formats.table: text.aligned, Formats.csv: text.as_csv, Formats.json: text.as_json}[form]
    print(as_text(records), flush=True)


def result(found: Result, output: Output, view: str | None = None) -> None:
    try:
        if output.out is not None:
            found.save(output.out)
    finally:
        write(found.records, output.form)
    if output.form is Formats.table or any(found.warnings()):
        say(found.caption)
    if output.plot is not None:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(7, 4.5), layout="constrained")
        found.plot(view, theory=output.theory, ax=figure.add_subplot())
        figure.savefig(output.plot, dpi=130)
