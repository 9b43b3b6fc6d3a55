"""Running trials on someone else's executor: other processes, or other machines."""

import pickle
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Future
from dataclasses import replace
from functools import lru_cache
from typing import Any

from jaxbandit.runtime.chunks import Group, TallyOf, collect, run_jobs
from jaxbandit.runtime.ledger import Ledger, Tally
from jaxbandit.runtime.settings import BATCH, Settings

# A parcel's work, in `Job.work`'s units: a few seconds of one core, so that sending it is cheap beside running it.
_PARCEL_WORK = 2e9


def run_remotely(groups: list[Group], trials: range, settings: Settings, tally_of: TallyOf, ledger: Ledger) -> None:
    """Fill the ledger, with at most twice `workers` parcels in flight."""
    import cloudpickle

    work = [sum(job.work for job in group) for group in groups]
    options = settings.seed, settings.chunk_size, min(BATCH, len(trials))

    def parcels() -> Iterator[tuple[int, bytes, range]]:
        for number, group in enumerate(groups):
            # Mechanisms from a notebook or a script travel by value.
            packed = cloudpickle.dumps((group, tally_of, *options))
            size = min(int(_PARCEL_WORK / work[number]), len(trials) // (4 * settings.workers))
            size = settings.chunk_size or BATCH * max(1, size // BATCH)
            for span in ledger.missing(number, trials):
                yield from ((number, packed, range(first, min(first + size, span.stop))) for first in span[::size])

    def submit(packed: bytes, span: range) -> Future[list[Tally]]:
        try:
            return settings.executor.submit(_run_parcel, packed, span.start, span.stop)
        except RuntimeError as error:  # This is how an executor says that it was shut down.
            raise BrokenExecutor(error) from error

    started = ((submit(packed, span), number, span) for number, packed, span in parcels())
    try:
        collect(started, work, trials, ledger, settings)
    except Exception as error:
        if not _is_executors(error):
            raise
        cause = str(error) or "its tasks were cancelled, as when a scheduler closes"
        advice = "Give a checkpoint to keep the trials that are done"
        if settings.checkpoint is not None:
            advice = f"Run it again to go on from the checkpoint {settings.checkpoint}"
        raise ConnectionError(f"the executor stopped before the end: {cause.rstrip('.')}. {advice}") from error


def _is_executors(error: Exception) -> bool:
    """Whether the executor itself failed. An error in a mechanism's code keeps its own type and traceback."""
    # Dask's errors, such as that for a parcel which kills its workers, share no base class.
    return isinstance(error, BrokenExecutor | CancelledError) or type(error).__module__.startswith("distributed.")


def _run_parcel(packed: bytes, start: int, stop: int) -> list[Tally]:
    group, tally_of, seed, chunk_size, batch = _unpack(packed)
    # One thread, since the executor decides how many parcels run at once; and one chunk size, so one compilation.
    settings = replace(Settings.checked(batch, seed, chunk_size, 1, False), batch=batch)
    return run_jobs([group], range(start, stop), settings, tally_of)[0]


@lru_cache(maxsize=2)
def _unpack(packed: bytes) -> Any:
    """Once for each worker, so that it keeps the same classes and tables, and so what it has compiled."""
    return pickle.loads(packed)
