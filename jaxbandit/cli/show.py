"""Tables go to stdout, and everything else to stderr."""

import io
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import cast

lazy from matplotlib.figure import Figure

from jaxbandit.cli.groups import Output
from jaxbandit.cli.options import Formats, TextFormats
from jaxbandit.problems import bootstrap
from jaxbandit.problems.problem import Problem
from jaxbandit.results import files, text, writing
from jaxbandit.results.result import Result
from jaxbandit.results.tables import latex, layout, markdown
lazy from jaxbandit.results.plots import figure as plots

# A log may have thousands of arms, and its summary should fit on one screen.
_SHOWN_ARMS = 20


def say(*lines: str) -> None:
    print(*map(text.printable, lines), sep="\n", file=sys.stderr)


def check(output: Output, checkpoint: Path | None = None) -> None:
    """Refuse before the work, not after it."""
    if output.plot is None and output.theory:
        raise ValueError("--theory draws on the plot; add --plot FILE")
    if output.pooled and output.theory:
        raise ValueError("--theory draws the bounds of one problem, so it does not go with --pooled")
    if layout.check_digits(output.digits) and output.form in (Formats.csv, Formats.json):
        raise ValueError(f"--format {output.form} keeps every digit; leave out --digits, or choose another format")
    if output.out is not None and output.out.suffix.lower() != ".json":
        raise ValueError(
            f"--out saves the whole result as .json, not {output.out.name!r}; for a table use --format csv"
        )
    paths = [os.path.realpath(path) for path in (output.out, output.plot, checkpoint) if path is not None]
    if len(set(paths)) < len(paths):
        raise ValueError(
            "--out, --plot and --checkpoint must be different files; a checkpoint is itself kept as a result"
        )
    if output.plot is not None:
        writing.check_target(output.plot, writing.PICTURES[_picture_format(output.plot)])
    if output.out is not None:
        writing.check_target(output.out, files.kind_of("result"))


def summary(problem: Problem) -> None:
    records = bootstrap.summary(problem, 0)
    say(*text.aligned(records, _SHOWN_ARMS).splitlines(), *problem.notes, *filter(None, [bootstrap.doubt(records)]), "")


def write(records: text.Records, form: Formats | TextFormats, digits: int | None = None, notes: str = "") -> None:
    """Only LaTeX and Markdown carry the `notes`."""
    encoding = sys.stdout.encoding or "utf-8"
    if form == Formats.json:
        written = text.as_json(records, ascii_only=encoding.lower() != "utf-8")
    elif form == Formats.csv:
        written = text.as_csv(records, keep="") if sys.stdout.isatty() else text.as_csv(records)
    elif form == Formats.latex:
        written = latex.as_latex(records, digits, notes)
    elif form == Formats.markdown:
        written = markdown.as_markdown(records, digits, notes)
    else:
        written = text.aligned(records, digits=digits)
    answer(written)


def answer(written: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    # One name that stdout cannot encode must not cost the whole table.
    print(written.encode(encoding, "backslashreplace").decode(encoding), flush=True)


def write_each(tables: Iterable[text.Records], form: TextFormats) -> None:
    for number, records in enumerate(tables):
        print(end="\n" * bool(number))
        write(records, form)


def result(found: Result, output: Output, view: str | None = None, y: str | None = None) -> None:
    found = found.pooled() if output.pooled else found

    def table() -> None:
        records = found.records
        notes = found.caption if output.form is Formats.latex else "".join(found.warnings())
        try:
            records = layout.arranged(
                found, output.column_names, output.across, output.form in (Formats.latex, Formats.markdown)
            )
        finally:
            # Which columns a table has is known only now, and a mistake in naming them must not cost the work.
            write(records, output.form, output.digits, notes)
        if output.form in (Formats.table, Formats.markdown) or any(found.warnings()):
            say(*found.caption.splitlines())

    def save() -> None:
        if output.out is not None:
            found.save(output.out)

    def draw() -> None:
        if output.plot is not None:
            ax = plots.draw(found, view, y, output.theory, None, new_figure=Figure)
            save_picture(cast(Figure, ax.figure), output.plot, dpi=130)

    deliver(table, save, draw)


def deliver(*steps: Callable[[], None]) -> None:
    """Take every step that hands over a finished answer, whichever of them fail. Then raise what went wrong."""
    failures: list[Exception] = []
    for step in steps:
        try:
            step()
        except Exception as failure:
            failures.append(failure)
    for later in failures[1:]:
        failures[0].add_note(str(later))
    if failures:
        raise failures[0]


def save_picture(figure: Figure, path: Path, dpi: int) -> None:
    form, drawn = _picture_format(path), io.BytesIO()
    figure.savefig(drawn, format=form, dpi=dpi)
    writing.write_whole(path, drawn.getvalue(), writing.PICTURES[form])


def _picture_format(path: Path) -> str:
    form = path.suffix.lower().removeprefix(".")
    if form not in writing.PICTURES:
        raise ValueError(f"the plot's file must end in .png, .pdf or .svg, not {path.name!r}")
    return form
