"""Cutting jobs into chunks of trials, and running them on every core or device."""

import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.mechanisms.index import IndexMechanism
from jaxbandit.runtime.jobs import Job, Program
from jaxbandit.runtime.ledger import Ledger, Tally
from jaxbandit.runtime.programs import calling
from jaxbandit.runtime.progress import progress_bar
from jaxbandit.runtime.settings import Settings
from jaxbandit.runtime.tiling import must_listen, tiling, widest_tile
from jaxbandit.scan import stopping as horizon

# Output values in one chunk, whatever `chunk_size` says.
_MAX_OUTPUTS = 2**24
# In `Job.work`'s units: a tile so quick that the call is much of its cost.
_QUICK = 5e6

Group = list[Job]
Started = tuple[Future[list[Tally]], int, range]  # with its group and its trials
TallyOf = Callable[[Job, Any, dict[Any, Any]], Tally]


class Chunk(NamedTuple):
    group: int
    programs: list[Program]  # one for each job, on the device that is to run them
    first: int
    trials: int


def run_jobs(
    groups: list[Group], trials: range, settings: Settings, tally_of: TallyOf, ledger: Ledger | None = None
) -> list[list[Tally]]:
    """Each job's tally over the same trials, less those that the `ledger` already has.

    The jobs of a group run one after another on each chunk. `tally_of(job, runs, notes)` may keep what it likes in
    the chunk's `notes`, which start with the number of its "first" trial.
    """
    platform = settings.devices[0].platform
    # A choice that changes what is compiled is made for all the jobs of a mechanism together.
    slow = {_kind(job) for group in groups for job in group if job.work * widest_tile(job, platform) > _QUICK}
    sizes = [_chunk_size(group, len(trials), settings, slow.isdisjoint(map(_kind, group))) for group in groups]
    work = [sum(job.work for job in group) for group in groups]
    jobs = [(job, size) for group, size in zip(groups, sizes, strict=True) for job in group]
    long = {_kind(job) for job, size in jobs if must_listen(job, platform, size)}

    def run(chunk: Chunk) -> list[Tally]:
        tallies, notes = [], {"first": chunk.first}
        for job, program in zip(groups[chunk.group], chunk.programs, strict=True):
            tiled = call(program, chunk.first, *tiling(job, platform, sizes[chunk.group]), _kind(job) in long)
            runs = jax.tree.map(lambda x: _by_trial(x)[..., : chunk.trials], tiled)
            if not runs.ok.all():
                value, h, trial = np.argwhere(~runs.ok)[0]
                raise ValueError(_spoiled(job.given[value], chunk.first + trial, runs.pulls[value, h, :, trial].sum()))
            tallies.append(tally_of(job, runs, notes))
        return tallies

    ledger = ledger or Ledger(len(groups))
    spans = [ledger.missing(number, trials) for number in range(len(groups))]
    with calling(platform, settings.seed, settings.workers) as (pool, call):
        started = (
            (pool.submit(run, chunk), chunk.group, range(chunk.first, chunk.first + chunk.trials))
            for chunk in _chunks(groups, sizes, spans, settings)
        )
        collect(started, work, trials, ledger, settings)
    return ledger.tallies


def collect(started: Iterator[Started], work: list[float], trials: range, ledger: Ledger, settings: Settings) -> None:
    """Record each future's tallies in the ledger. Drawing from `started` submits one, and at most twice `workers`
    are drawn ahead. `work` is that of one trial of each group."""
    left = sum(each * len(span) for number, each in enumerate(work) for span in ledger.missing(number, trials))
    running: dict[Future[list[Tally]], tuple[int, range]] = {}
    with progress_bar(left, settings.progress) as advance:
        try:
            while True:
                for future, number, span in itertools.islice(started, 2 * settings.workers - len(running)):
                    running[future] = number, span
                if not running:
                    return
                # With a timeout, Ctrl-C is heard on every system.
                done = wait(running, timeout=0.2, return_when=FIRST_COMPLETED).done
                # Those that succeeded are recorded before one that failed raises its error.
                for future in sorted(done, key=lambda one: one.cancelled() or one.exception() is not None):
                    number, span = running.pop(future)
                    ledger.record(number, span, future.result())
                    advance(work[number] * len(span))
        finally:
            for future in running:
                future.cancel()


def _kind(job: Job) -> type:
    return type(job.mechanisms[0])


def _spoiled(mechanism: Mechanism, trial: int, rounds: int) -> str:
    if rounds >= horizon.ROUND_LIMIT:
        return f"{mechanism!r} had not spent the budget after {rounds:,} rounds in trial {trial}; give a smaller one"
    if not isinstance(mechanism, IndexMechanism):
        return f"{mechanism!r} chose no arm in trial {trial}: look for a NaN score, or a number that is not an arm's"
    message = f"{mechanism!r} gave a NaN index in trial {trial}: look for 0/0 where an arm's sums are still 0"
    if mechanism.local:
        message += ". Or its index reads other arms, which local = True rules out"
    elif mechanism.grows_with_t:
        message += ". Or its index reads other arms or falls with t, which grows_with_t = True rules out"
    return message


def _chunk_size(group: Group, trials: int, settings: Settings, quick: bool) -> int:
    room, platform = _MAX_OUTPUTS // max(job.outputs for job in group), settings.devices[0].platform
    if settings.chunk_size is not None:
        return min(settings.chunk_size, settings.trials, room)
    most = max(widest_tile(job, platform) for job in group) * (8 if quick else 1)
    most = min(most, room)
    if settings.batch is not None:
        return min(most, settings.batch * (64 if platform != "cpu" else 4 if group[0].draws_sums_at_once else 1))
    if trials >= 8 * settings.workers * most:
        return most
    # Few chunks must be equal, or some workers would sit idle at the end.
    return -(-trials // (settings.workers * -(-trials // (settings.workers * most))))


def _chunks(groups: list[Group], sizes: list[int], spans: list[list[range]], settings: Settings) -> Iterator[Chunk]:
    devices = itertools.cycle(settings.devices)

    def of_group(number: int) -> Iterator[Chunk]:
        programs, copies, size = [job.program() for job in groups[number] if spans[number]], {}, sizes[number]
        for span in spans[number]:
            for first, device in zip(span[::size], devices, strict=False):
                if device not in copies:
                    copies[device] = jax.device_put(programs, device)
                yield Chunk(number, copies[device], first, min(size, span.stop - first))

    queues = [of_group(number) for number in range(len(groups))]
    # One chunk of each kind of mechanism goes first, so that they compile side by side.
    kinds = {_kind(groups[number][0]): number for number in reversed(range(len(groups))) if spans[number]}
    return itertools.chain((next(queues[number]) for number in kinds.values()), *queues)


def _by_trial(tiled: np.ndarray) -> np.ndarray:
    """[tiles, ..., T] as [..., trials]."""
    return np.moveaxis(tiled, 0, -2).reshape(*tiled.shape[1:-1], -1)
