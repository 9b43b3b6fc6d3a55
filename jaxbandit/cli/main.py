"""The `jaxbandit` command."""

import gc
import os
import signal
import sys
import threading
import warnings
from contextlib import suppress
from typing import NoReturn

import typer

from jaxbandit.cli.estimators import error, plot, regret
from jaxbandit.cli.groups import flattened
from jaxbandit.cli.listing import listing
from jaxbandit.cli.next import next_batch
from jaxbandit.cli.paper import paper
from jaxbandit.cli.saved import show_saved
from jaxbandit.cli.searches.plan import plan
from jaxbandit.cli.searches.tune import tune
from jaxbandit.results.text import printable

# Typer's status for Ctrl-C, and the shell's.
_INTERRUPTED = 130
# Importing and tracing make many objects that last, and by default Python searches them again and again.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000

app = typer.Typer(
    help="Monte Carlo for bandits whose arms pay a random reward and charge a random cost.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (error, regret, tune, plan, plot, paper):
    app.command()(flattened(command))
app.command("next")(flattened(next_batch))
app.command("show")(flattened(show_saved))
app.command("list")(listing)


def main(arguments: list[str] | None = None) -> None:
    """Without `arguments`, the command is the whole process, and Ctrl-C ends that at once."""
    if arguments is not None:
        sys.exit(_run(arguments))
    sys.unraisablehook = _repeat_lost_interrupt
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    status = _run(sys.argv[1:])
    if status == _INTERRUPTED:
        _exit_at_once(status)
    gc.freeze()  # This spares Python a search of all JAX's objects as it exits.
    sys.exit(status)


def _run(arguments: list[str]) -> int:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *where, **more: _complain(f"warning: {message}")
            status = app(arguments or ["--help"], prog_name="jaxbandit", standalone_mode=False)
    except (ValueError, TypeError, OSError, typer.TyperException) as mistake:
        message = mistake.format_message() if isinstance(mistake, typer.TyperException) else str(mistake)
        _complain("; ".join([message, *getattr(mistake, "__notes__", [])]))
        status = 2
    return status or 0


def _exit_at_once(status: int) -> NoReturn:
    """Python would wait for the threads that are compiling. Every file, the checkpoint included, is closed by now."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):  # Ctrl-C also ends the reader of a pipe.
            stream.flush()
    os._exit(status)


def _repeat_lost_interrupt(lost: sys.UnraisableHookArgs) -> None:
    """Python drops an exception in a callback of the garbage collector, and JAX has one that Ctrl-C can land in."""
    if lost.exc_type is KeyboardInterrupt:
        # The delay lets this hook return first, or the signal would be lost in it too.
        threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
    else:
        sys.__unraisablehook__(lost)


def _complain(message: str) -> None:
    """One line on stderr, whatever the message quotes."""
    print(f"jaxbandit: {printable(' '.join(message.split()))}", file=sys.stderr)
