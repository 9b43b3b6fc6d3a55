"""Tables go to stdout, and everything else to stderr."""

import sys

from jaxbandit.cli.options import Formats
from jaxbandit.results import text
from jaxbandit.results.result import Result


def say(message: str) -> None:
    print(message, file=sys.stderr)


def show(result: Result, form: Formats) -> None:
    write = {Formats.table: text.aligned, Formats.csv: text.as_csv, Formats.json: text.as_json}[form]
    print(write(result.records), flush=True)
    if form is Formats.table:
        say(result.caption)
