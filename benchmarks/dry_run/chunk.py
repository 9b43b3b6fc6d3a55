"""The calls that a card makes for one chunk of a job, and their totals."""

import time
from collections import Counter, defaultdict
from functools import partial
from typing import NamedTuple

import jax
import numpy as np

from benchmarks.dry_run.card import compile_for_card
from benchmarks.dry_run.counting import count
from benchmarks.dry_run.trips import Trips, named
from jaxbandit.estimate.measures.errors import Errors
from jaxbandit.estimate.measures.regret import Regret
from jaxbandit.estimate.reduction import reduce_runs
from jaxbandit.runtime import programs
from jaxbandit.runtime.bundles import Bundle
from jaxbandit.runtime.tiling import cost_of_a_call, lanes_of, least_fuel, must_pause, widest_tile
from jaxbandit.scan.runs import TiledRuns

NARROW_LANES = 1024


class Totals(NamedTuple):
    launches: int
    waits: int
    bytes_per_pull: float
    scratch_mb: float
    seconds: float  # to trace and compile
    lanes: int
    steps: int  # the pulls of the longest trial in the narrow tile


def make_calls(bundle, width, call):
    """Make each call of a chunk as `call(function, *arguments, **statics)`, and return the runs."""
    runs, job, problems = _run(bundle, width, call), bundle.costliest, len(bundle.jobs)
    measure = (Errors if job.kind == "rounds" else Regret)(0.95)
    tiled, weights = TiledRuns(runs, problems, *[width // problems] * 2), np.ones((problems, job.problem.arms))
    with jax.enable_x64():
        call(reduce_runs, tiled, weights, None, None, measure=measure, kind=job.kind, is_baseline=False)
    return runs


def _run(bundle, width, call):
    """Whatever the `width`, the calls and their fuel are those of a full tile. If `call` gives only shapes, none
    repeats."""
    job = bundle.costliest
    full, tile = widest_tile(job, True), {"tiles": 1, "width": width}
    inputs = bundle.program(width // len(bundle.jobs)), np.uint32(0), np.zeros(2, np.uint32)
    if not must_pause(job, True, full):
        return call(programs.run_whole, *inputs, **tile)
    # On a card the runner goes on to pace its fuel by the clock, up to four times this.
    fuel = np.float32(max(cost_of_a_call(True) / lanes_of(full * len(job.points), True), least_fuel(job)))
    state = call(programs.start, *inputs, **tile)
    while True:
        state, left = call(programs.resume, *inputs, state, fuel, donate="tile_state", **tile)
        if isinstance(left, jax.ShapeDtypeStruct) or left > 0:
            return state.runs


def compile_calls(job, others=()):
    """For each function that a full tile calls, its program for the card. The `others` share the tile."""
    compiled, jobs = {}, [one.planned_for(True) for one in (job, *others)]

    def call(function, *arguments, **options):
        compiled[function] = compile_for_card(named(function), *arguments, **options)
        return compiled[function].out_info

    make_calls(Bundle(jobs, len(jobs)), widest_tile(job, True), call)
    return compiled


def run_narrow(job):
    """Run a narrow tile on the CPU. Returns each function's calls and trips, and the pulls of each lane."""
    calls, trips, jitted = Counter(), defaultdict(Trips), {}

    def call(function, *arguments, donate=None, **statics):
        if function not in jitted:
            jitted[function] = jax.jit(partial(named(function, trips[function]), **statics))
        calls[function] += 1
        return jitted[function](*arguments)

    runs = make_calls(
        Bundle([job.planned_for(True)]), min(-(-NARROW_LANES // len(job.points)), widest_tile(job, True)), call
    )
    pulls = np.asarray(runs.pulls).sum(-2)
    jax.effects_barrier()
    return calls, trips, pulls


def totals(job):
    began = time.perf_counter()
    compiled = compile_calls(job)
    seconds, lanes = time.perf_counter() - began, widest_tile(job, True) * len(job.points)
    calls, trips, pulls = run_narrow(job)
    launches, waits, moved = sum(calls[key] * count(one.as_text(), trips[key]) for key, one in compiled.items())
    scratch = max(one.memory_analysis().temp_size_in_bytes for one in compiled.values())
    return Totals(
        round(launches), round(waits), moved / lanes / pulls.mean(), scratch / 1e6, seconds, lanes, pulls.max()
    )
