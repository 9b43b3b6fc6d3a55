"""The `jaxbandit` command."""

import sys
import warnings

import typer

from jaxbandit.cli.estimators import error, plot, regret
from jaxbandit.cli.groups import flattened
from jaxbandit.cli.listing import listing
from jaxbandit.cli.paper import paper
from jaxbandit.cli.search import plan, tune
from jaxbandit.results.text import printable

app = typer.Typer(
    help="Monte Carlo for bandits whose arms pay a random reward and charge a random cost.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (error, regret, tune, plan, plot, paper):
    app.command()(flattened(command))
app.command("list")(listing)


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *where, **more: _complain(f"warning: {message}")
            status = app(arguments or ["--help"], prog_name="jaxbandit", standalone_mode=False)
    except (ValueError, TypeError, OSError, typer.TyperException) as mistake:
        message = mistake.format_message() if isinstance(mistake, typer.TyperException) else str(mistake)
        _complain("; ".join([message, *getattr(mistake, "__notes__", [])]))
        status = 2
    sys.exit(status or 0)


def _complain(message: str) -> None:
    """One line on stderr, whatever the message quotes."""
    print(f"jaxbandit: {printable(' '.join(message.split()))}", file=sys.stderr)
