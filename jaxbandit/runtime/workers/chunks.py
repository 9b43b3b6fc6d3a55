"""Cutting jobs into chunks of trials, and running them on every core or device of this machine."""

import itertools
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import jax
import numpy as np

from jaxbandit.mechanisms.index import IndexMechanism
from jaxbandit.mechanisms.structure import Structure
from jaxbandit.runtime.devices import is_gpu
from jaxbandit.runtime.jobs import Job
from jaxbandit.runtime.runner import Runner
from jaxbandit.runtime.settings import Settings
from jaxbandit.runtime.tiling import must_pause, widest_tile
from jaxbandit.runtime.workers.ledger import Ledger, Tally
from jaxbandit.runtime.workers.parcels import Notes, Outcome, Parcel, TallyOf, collect, cost_left, work_on
from jaxbandit.scan.runs import HostRuns

# Output values in one chunk, whatever `chunk_size` says.
_MAX_OUTPUTS = 2**24
# In the drivers' units: a tile so quick that the call is much of its cost. A chunk then has this many tiles.
_QUICK, _MOST_TILES = 5e6, 16

Group = list[Job]
"""Jobs that run one after another on each chunk, so that their trials can be paired."""


class Chunk(NamedTuple):
    runners: list[Runner]  # one for each job of its group, on the device that is to run it
    parcel: Parcel


def run_jobs(
    groups: list[Group], trials: range, settings: Settings, tally_of: TallyOf, ledger: Ledger | None = None
) -> list[list[Tally]]:
    """Each job's tally over the same trials, less those that the `ledger` already has. A spoiled trial is an error."""
    return run_chunks(groups, trials, settings, partial(tally_unless_spoiled, tally_of), ledger or Ledger(len(groups)))


def run_chunks(
    groups: list[Group], trials: range, settings: Settings, tally_of: TallyOf, ledger: Ledger
) -> list[list[Tally]]:
    spans = [ledger.missing(number, trials) for number in range(len(groups))]
    pool = ThreadPoolExecutor(settings.workers)
    sizes, pausing = plan_chunks(groups, len(trials), settings)

    def work(group: int, chunk: Chunk) -> Outcome[Chunk]:
        done, tallies, cost, rest = work_on(chunk.parcel, chunk.runners, sizes[group], tally_of)
        return Outcome(done, tallies, cost, None if rest is None else Chunk(chunk.runners, rest))

    def submit(group: int, chunk: Chunk) -> Future[Outcome[Chunk]]:
        return pool.submit(work, group, chunk)

    try:
        collect(_chunks(groups, sizes, pausing, spans, settings), submit, cost_left(groups, spans), ledger, settings)
    finally:
        # A thread ends by itself within a second, unless it is compiling. Ctrl-C must wait for neither.
        pool.shutdown(wait=False, cancel_futures=True)
    return ledger.tallies


def plan_chunks(groups: list[Group], trials: int, settings: Settings) -> tuple[list[int], set[type]]:
    """Each group's chunk size, and the classes of mechanism that run in calls which pause.

    A choice that changes what is compiled is made for all the jobs of a class together.
    """
    on_gpu, jobs = settings.on_gpu, [job for group in groups for job in group]
    slow = {_class_of(job) for job in jobs if job.estimated_cost * widest_tile(job, on_gpu) > _QUICK}
    sizes = [_chunk_size(group, trials, settings, slow.isdisjoint(map(_class_of, group))) for group in groups]
    sized = ((job, size) for group, size in zip(groups, sizes, strict=True) for job in group)
    return sizes, {_class_of(job) for job, size in sized if must_pause(job, on_gpu, size)}


def runners_for(
    group: Group, size: int, pausing: set[type], seed: int, devices: list[jax.Device]
) -> list[list[Runner]]:
    """For each device, a runner of each job."""
    programs = [job.program(is_gpu(devices[0])) for job in group]
    return [
        [
            Runner(job, program, device, seed, size, _class_of(job) in pausing)
            for job, program in zip(group, programs, strict=True)
        ]
        for device in devices
    ]


def tally_unless_spoiled(tally_of: TallyOf, job: Job, runs: HostRuns, notes: Notes) -> Tally:
    if runs.ok.all():
        return tally_of(job, runs, notes)
    value, horizon, lane = np.argwhere(~runs.ok)[0]
    mechanism, trial, rounds = job.given[value], notes.first + lane, runs.pulls[value, horizon, :, lane].sum()
    if job.kind == "budget" and rounds >= job.setup.stoppings[horizon].rounds:
        raise ValueError(
            f"{mechanism!r} had not spent the budget after {rounds:,} rounds in trial {trial}; give a smaller one"
        )
    if job.setup.structure is Structure.SCHEDULE:
        raise ValueError(
            f"{mechanism!r} named no arm in trial {trial}, or its schedule counts other arms than are active"
        )
    if not isinstance(job.mechanisms[value], IndexMechanism):
        raise ValueError(
            f"{mechanism!r} chose no arm in trial {trial}: look for a NaN score, or a number that is not an arm's"
        )
    or_else = {
        Structure.LOCAL_INDEX: ". Or its index reads other arms, which local = True rules out",
        Structure.RISING_INDEX: ". Or its index reads other arms or falls with t, which grows_with_t = True rules out",
        None: ". Or its step chose no arm",
    }
    raise ValueError(
        f"{mechanism!r} gave a NaN index in trial {trial}: look for 0/0 where an arm's sums are still 0"
        + or_else.get(job.setup.structure, "")
    )


def _class_of(job: Job) -> type:
    return type(job.mechanisms[0])


def _chunk_size(group: Group, trials: int, settings: Settings, is_quick: bool) -> int:
    room, on_gpu = _MAX_OUTPUTS // max(job.outputs for job in group), settings.on_gpu
    widest = max(widest_tile(job, on_gpu) for job in group)
    if settings.chunk_size is not None:
        return min(settings.chunk_size, settings.trials, room, _MOST_TILES * widest)
    most = min(widest * (_MOST_TILES if is_quick else 1), room)
    if settings.batch is not None:
        batches = 64 if on_gpu else 4 if group[0].driver.draws_sums_at_once else 1
        return min(most, settings.batch * batches)
    if trials >= 8 * settings.workers * most:
        return most
    # Few chunks must be equal, or some workers would sit idle at the end.
    chunks = settings.workers * -(-trials // (settings.workers * most))
    return -(-trials // chunks)


def _chunks(
    groups: list[Group], sizes: list[int], pausing: set[type], spans: list[list[range]], settings: Settings
) -> Iterator[tuple[int, Chunk]]:
    device_numbers = itertools.cycle(range(len(settings.devices)))

    def of_group(number: int) -> Iterator[tuple[int, Chunk]]:
        size = sizes[number]
        runners = runners_for(groups[number], size, pausing, settings.seed, settings.devices)
        for span in spans[number]:
            for first in span[::size]:
                yield number, Chunk(runners[next(device_numbers)], Parcel(range(first, min(first + size, span.stop))))

    queues = {number: of_group(number) for number in range(len(groups)) if spans[number]}
    # One chunk of each class of mechanism goes first, so that they compile side by side.
    firsts = {_class_of(groups[number][0]): number for number in reversed(queues)}
    return itertools.chain((next(queues[number]) for number in firsts.values()), *queues.values())
