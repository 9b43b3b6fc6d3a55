"""Cutting jobs into chunks of trials, and running them on every core or device."""

import itertools
import os
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxbandit import checks
from jaxbandit.engine import horizon, tile
from jaxbandit.engine.chunk import compiled, tiling, trial_words, widest_tile
from jaxbandit.engine.jobs import Job, Program
from jaxbandit.estimate.progress import progress_bar
from jaxbandit.estimate.tally import Tally, add
from jaxbandit.mechanisms.base import Mechanism

_tickets = itertools.count()

# Output values in one chunk, whatever `chunk_size` says; and work, in `Job.work`'s units, that outlasts patience.
_MAX_OUTPUTS = 2**24
_LONG_ON_A_CPU = 3e8


@dataclass(frozen=True)
class Settings:
    trials: int
    seed: int
    chunk_size: int | None
    workers: int
    progress: bool | None
    devices: list[Any]

    @staticmethod
    def checked(trials: Any, seed: Any, chunk_size: Any, workers: Any, progress: bool | None) -> "Settings":
        chosen = jax.default_device.value
        devices = [chosen] if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)
        if workers is None:
            cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
            # Two threads keep an accelerator busy: one tallies while the other waits for it.
            workers = max(cores, len(devices)) if devices[0].platform == "cpu" else 2 * len(devices)
        return Settings(
            checks.whole("trials", trials, 1, checks.MAX_TRIALS),
            checks.whole("seed", seed, 0, checks.MAX_SEED),
            None if chunk_size is None else checks.whole("chunk_size", chunk_size, 1, checks.MAX_TRIALS),
            checks.whole("workers", workers, 1, 1024),
            None if progress is None else bool(progress),
            devices,
        )


class Chunk(NamedTuple):
    job: int
    program: Program  # on the device that is to run it
    first: int
    trials: int
    tiles: int
    width: int


def run_jobs(jobs: list[Job], settings: Settings, tally_of: Callable[[Job, Any], Tally]) -> list[Tally]:
    """Each job's tally over the same trials."""
    platform, ticket = settings.devices[0].platform, next(_tickets)
    sizes = [_chunk_size(job, settings) for job in jobs]
    # Asking the host whether to go on costs a compilation of its own, so all horizons of a mechanism do or none.
    limit = _LONG_ON_A_CPU * (1 if platform == "cpu" else 50)
    long = {type(job.mechanisms[0]) for job, size in zip(jobs, sizes, strict=True) if job.work * size > limit}
    x64 = jax.enable_x64.value

    def run(chunk: Chunk) -> Tally:
        mechanism = jobs[chunk.job].mechanisms[0]
        where = (
            np.uint32(settings.seed),
            trial_words(chunk.first),
            np.int32(ticket) if type(mechanism) in long else None,
        )
        with jax.enable_x64(x64):  # The caller's setting may be local to its thread.
            tiled = compiled(platform)(chunk.program, *where, tiles=chunk.tiles, width=chunk.width)
        runs = jax.tree.map(lambda x: _by_trial(np.asarray(x))[..., : chunk.trials], tiled)
        if not runs.ok.all():
            value, h, trial = np.argwhere(~runs.ok)[0]
            rounds = runs.pulls[value, h, :, trial].sum()
            raise ValueError(_spoiled(jobs[chunk.job].given[value], chunk.first + trial, rounds))
        return tally_of(jobs[chunk.job], runs)

    tallies: dict[int, Tally] = {}
    chunks, running = _chunks(jobs, sizes, settings), dict[Future[Tally], Chunk]()
    work = [job.work for job in jobs]
    with progress_bar(sum(work) * settings.trials, settings.progress) as advance:
        pool = ThreadPoolExecutor(settings.workers)
        try:
            while True:
                for chunk in itertools.islice(chunks, 2 * settings.workers - len(running)):
                    running[pool.submit(run, chunk)] = chunk
                if not running:
                    return [tallies[number] for number in range(len(jobs))]
                # With a timeout, Ctrl-C is heard on every system.
                for future in wait(running, timeout=0.2, return_when=FIRST_COMPLETED).done:
                    chunk, tally = running.pop(future), future.result()
                    tallies[chunk.job] = add(tallies[chunk.job], tally) if chunk.job in tallies else tally
                    advance(work[chunk.job] * chunk.trials)
        finally:
            tile.abandoned.add(ticket)
            pool.shutdown(cancel_futures=True)
            tile.abandoned.remove(ticket)


def _spoiled(mechanism: Mechanism, trial: int, rounds: int) -> str:
    if rounds >= horizon.ROUND_LIMIT:
        return f"{mechanism!r} had not spent the budget after {rounds:,} rounds in trial {trial}; give a smaller one"
    message = f"{mechanism!r} gave a NaN index in trial {trial}: look for 0/0 where an arm's sums are still 0"
    if getattr(mechanism, "local", False):
        message += ". Or its index reads other arms, which local = True rules out"
    elif getattr(mechanism, "grows_with_t", False):
        message += ". Or its index reads other arms or falls with t, which grows_with_t = True rules out"
    return message


def _chunk_size(job: Job, settings: Settings) -> int:
    if settings.chunk_size is not None:
        return min(settings.chunk_size, settings.trials, _MAX_OUTPUTS // job.outputs)
    # One tile, unless its trials are so quick that the call would be most of the cost.
    most = widest_tile(job, settings.devices[0].platform) * (8 if job.draws_sums_at_once else 1)
    most = min(most, _MAX_OUTPUTS // job.outputs)
    if settings.trials >= 8 * settings.workers * most:
        return most
    # Few chunks must be equal, or some workers would sit idle at the end.
    return -(-settings.trials // (settings.workers * -(-settings.trials // (settings.workers * most))))


def _chunks(jobs: list[Job], sizes: list[int], settings: Settings) -> Iterator[Chunk]:
    devices = itertools.cycle(settings.devices)

    def of_job(number: int) -> Iterator[Chunk]:
        job, size = jobs[number], sizes[number]
        program, copies = job.program(), {}
        shape = tiling(job, settings.devices[0].platform, size)
        for first, device in zip(range(0, settings.trials, size), devices, strict=False):
            if device not in copies:
                copies[device] = jax.device_put(program, device)
            yield Chunk(number, copies[device], first, min(size, settings.trials - first), *shape)

    queues = [of_job(number) for number in range(len(jobs))]
    # One chunk of each kind of mechanism goes first, so that they compile side by side.
    kinds = {type(jobs[number].mechanisms[0]): number for number in reversed(range(len(jobs)))}
    return itertools.chain((next(queues[number]) for number in kinds.values()), *queues)


def _by_trial(tiled: np.ndarray) -> np.ndarray:
    """[tiles, ..., T] as [..., trials]."""
    return np.moveaxis(tiled, 0, -2).reshape(*tiled.shape[1:-1], -1)
