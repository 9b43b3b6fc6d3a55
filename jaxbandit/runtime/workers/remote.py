"""Running trials on someone else's executor: other processes, or other machines."""

import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Future
from dataclasses import replace
from functools import lru_cache, partial

import jax

from jaxbandit.runtime.settings import BATCH, Settings
from jaxbandit.runtime.workers.chunks import Group, plan_chunks, runners_for, tally_unless_spoiled
from jaxbandit.runtime.workers.ledger import Ledger
from jaxbandit.runtime.workers.parcels import Outcome, Parcel, TallyOf, collect, cost_left, work_on

# A parcel's cost, in the drivers' units: a few seconds of one core, so that the workers end at about the same time.
_PARCEL_COST = 2e9


def run_remotely(groups: list[Group], trials: range, settings: Settings, tally_of: TallyOf, ledger: Ledger) -> None:
    """Fill the ledger, with at most twice `workers` parcels in flight."""
    import cloudpickle

    executor, spans = settings.executor, [ledger.missing(number, trials) for number in range(len(groups))]
    assert executor is not None

    @lru_cache(maxsize=2 * settings.workers)
    def packed(number: int) -> bytes:
        # A group or a paused parcel may hold classes from a notebook or a script, which must travel by value.
        return cloudpickle.dumps(
            (
                groups[number],
                tally_of,
                settings.seed,
                settings.chunk_size,
                min(BATCH, len(trials)),
                jax.enable_x64.value,
            )
        )

    def parcels() -> Iterator[tuple[int, bytes]]:
        for number, group in enumerate(groups):
            size = min(
                int(_PARCEL_COST / sum(job.estimated_cost for job in group)), len(trials) // (4 * settings.workers)
            )
            size = settings.chunk_size or BATCH * max(1, size // BATCH)
            for span in spans[number]:
                for first in span[::size]:
                    yield number, cloudpickle.dumps(Parcel(range(first, min(first + size, span.stop))))

    def submit(number: int, parcel: bytes) -> Future[Outcome[bytes]]:
        try:
            return executor.submit(_run_parcel, packed(number), parcel)
        except RuntimeError as error:  # This is how an executor says that it was shut down.
            raise BrokenExecutor(error) from error

    try:
        collect(parcels(), submit, cost_left(groups, spans), ledger, settings)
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


def _run_parcel(group: bytes, parcel: bytes) -> Outcome[bytes]:
    import cloudpickle

    done, tallies, cost, rest = _worker_for(group)(pickle.loads(parcel))
    if rest is None:
        return Outcome(done, tallies, cost, None)
    return Outcome(done, tallies, cost, cloudpickle.dumps(replace(rest, paused=jax.device_get(rest.paused))))


@lru_cache(maxsize=4)
def _worker_for(packed: bytes) -> Callable[[Parcel], Outcome[Parcel]]:
    """Once for each process, so that it keeps the same classes and tables, and so what it has compiled."""
    group, tally_of, seed, chunk_size, batch, is_x64 = pickle.loads(packed)
    # The executor decides how many parcels run at once. One chunk size makes one compilation.
    settings = replace(Settings.checked(batch, seed, chunk_size, 1, False), batch=batch)
    (size,), pausing = plan_chunks([group], batch, settings)
    with jax.enable_x64(is_x64):
        (runners,) = runners_for(group, size, pausing, seed, settings.devices[:1])
    return partial(work_on, runners=runners, chunk_size=size, tally_of=partial(tally_unless_spoiled, tally_of))
