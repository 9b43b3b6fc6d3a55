"""A parcel is some trials of a group of jobs. A thread or a remote worker works on it briefly, and hands back the rest.

Nothing therefore has to be interrupted: a run ends when its parcels are no longer sent out again.
"""

import itertools
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Generic, NamedTuple, TypeVar

import jax
import numpy as np

from jaxbandit.runtime.jobs import Job
from jaxbandit.runtime.programs import TileState
from jaxbandit.runtime.runner import Runner
from jaxbandit.runtime.settings import Settings
from jaxbandit.runtime.workers.ledger import Ledger, Tally, add
from jaxbandit.runtime.workers.progress import progress_bar
from jaxbandit.scan.runs import HostRuns

Sent = TypeVar("Sent")
"""A parcel in the form in which an executor takes it."""


class Notes(NamedTuple):
    """What goes with a chunk's runs."""

    first: int  # the number of its first trial
    by_horizon: dict[float, np.ndarray]  # Here a job may leave what it likes for the later jobs of its group.


TallyOf = Callable[[Job, HostRuns, Notes], Tally]

_SECONDS_AT_A_TIME = 0.5


@dataclass
class Parcel:
    """The fields after `trials` say how far the first chunk of those has got."""

    trials: range
    tallies: list[Tally] = field(default_factory=list)  # of the jobs that have finished it
    by_horizon: dict[float, np.ndarray] = field(default_factory=dict)
    paused: TileState | None = None  # of the next job
    cost: float = 0.0  # that the next job has had, for one trial


class Outcome(NamedTuple, Generic[Sent]):
    done: range
    tallies: list[Tally]  # of each job, over those trials
    cost: float  # of the work that was just done
    rest: Sent | None


def work_on(parcel: Parcel, runners: list[Runner], chunk_size: int, tally_of: TallyOf) -> Outcome[Parcel]:
    """Run the jobs one after another on each chunk, until the parcel is done or its time is up."""
    first, tallies, worked = parcel.trials.start, list[Tally](), 0.0
    deadline = time.monotonic() + _SECONDS_AT_A_TIME
    is_first_call = True
    while parcel.trials and (is_first_call or time.monotonic() < deadline):
        is_first_call = False
        runner, chunk = runners[len(parcel.tallies)], parcel.trials[:chunk_size]
        runs, parcel.paused, cost = runner.call(chunk.start, parcel.paused)
        # The progress bar counts estimated costs, so a job's calls must add up to its estimate.
        so_far = runner.job.estimated_cost if runs is not None else min(parcel.cost + cost, runner.job.estimated_cost)
        worked += (so_far - parcel.cost) * len(chunk)
        parcel.cost = so_far if runs is None else 0.0
        if runs is None:
            continue
        wanted = jax.tree.map(itemgetter(np.s_[..., : len(chunk)]), runs)
        parcel.tallies.append(tally_of(runner.job, wanted, Notes(chunk.start, parcel.by_horizon)))
        if len(parcel.tallies) == len(runners):
            tallies = list(map(add, tallies, parcel.tallies)) if tallies else parcel.tallies
            parcel = Parcel(parcel.trials[chunk_size:])
    done = range(first, min(parcel.trials.start, parcel.trials.stop))
    return Outcome(done, tallies, worked, parcel if parcel.trials else None)


def collect(
    parcels: Iterator[tuple[int, Sent]],
    submit: Callable[[int, Sent], Future[Outcome[Sent]]],
    total_cost: float,
    ledger: Ledger,
    settings: Settings,
) -> None:
    """Submit each parcel of each numbered group until it is done, and record its tallies in the ledger. At most twice
    `workers` are under way."""
    running: dict[Future[Outcome[Sent]], int] = {}
    with progress_bar(total_cost, settings.progress) as advance:
        try:
            while True:
                for group, parcel in itertools.islice(parcels, 2 * settings.workers - len(running)):
                    running[submit(group, parcel)] = group
                if not running:
                    return
                # With a timeout, Ctrl-C is heard on every system.
                finished, unfinished = wait(running, timeout=0.2, return_when=FIRST_COMPLETED).done, []
                # Those that succeeded are recorded before one that failed raises its error.
                for future in sorted(finished, key=lambda one: one.cancelled() or one.exception() is not None):
                    group, outcome = running.pop(future), future.result()
                    if outcome.done:
                        ledger.record(group, outcome.done, outcome.tallies)
                    advance(outcome.cost)
                    unfinished += [] if outcome.rest is None else [(group, outcome.rest)]
                for group, parcel in unfinished:
                    running[submit(group, parcel)] = group
        finally:
            for future in running:
                future.cancel()


def cost_left(groups: list[list[Job]], spans: list[list[range]]) -> float:
    """The estimated cost of these spans of trials for each group."""
    return sum(
        job.estimated_cost * len(span)
        for group, own in zip(groups, spans, strict=True)
        for job in group
        for span in own
    )
