"""`--scheduler`: the connection to a Dask cluster."""

import logging
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress

from jaxbandit.cli import show

# Dask's own 30 seconds are long to wait for a mistyped address.
_TIMEOUT_SECONDS = 10


@contextmanager
def connected(address: str) -> Iterator[tuple[Executor, int]]:
    """The cluster's executor, and the number of its threads."""
    try:
        from distributed import Client
    except ImportError:
        raise ValueError('--scheduler needs Dask: in the clone, pip install ".[dask]"') from None
    client = Client(address, timeout=_TIMEOUT_SECONDS)
    # Dask and its event loop log tracebacks for a lost connection, which the command reports in one line.
    disabled = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        if not client.nthreads():
            show.say("Waiting for a worker. If more will join later, give their number with --workers.")
            client.wait_for_workers(1)
        yield client.get_executor(), max(1, sum(client.nthreads().values()))
    finally:
        with suppress(OSError):  # A scheduler that has gone must not cost a finished answer.
            client.close()
        logging.disable(disabled)
