"""The one compiled function: a chunk of trials, tile by tile, vmapped over the hyperparameter values."""

import dataclasses
import os
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.engine.arms import Arms
from jaxbandit.engine.jobs import Job, Program
from jaxbandit.engine.tile import SWEEP, Runs, Tile
from jaxbandit.mechanisms.bits import Bits
from jaxbandit.mechanisms.stats import MomentsWanted

_CPU_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    # A tile is too small to be worth splitting, and the other cores have chunks of their own.
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
}

# Few widths, so few compilations; and no large power of two, where the rows of [K, T] would share cache sets.
_WIDTHS = [16, 32, 56, 64, 96, *sorted(step * 2**j + 32 for j in range(6, 18) for step in (2, 3))]


def run_chunk(program: Program, seed: Any, first: Any, ticket: Any, *, tiles: int, width: int) -> Runs:
    """`tiles` × `width` trials, from the trial number `first` = (high word, low word), as [tiles, V, H, ..., T]."""

    def run_tile(arms: Arms, offset: Array) -> Runs:
        low = first[1] + offset + jnp.arange(width, dtype=jnp.uint32)
        bits = Bits(seed, first[0] + (low < first[1]), low)
        values = max(map(len, jax.tree.leaves(program.mechanisms)), default=1)

        def run(mechanism: Any) -> Runs:
            return program.driver.run(Tile(mechanism, arms.for_trials(bits), bits, ticket, values, program.top))

        if values > 1:
            return jax.vmap(run, axis_name=SWEEP)(program.mechanisms)
        return jax.tree.map(lambda x: x[None], run(jax.tree.map(lambda x: x[0], program.mechanisms)))

    offsets = jnp.arange(tiles, dtype=jnp.uint32) * width
    try:
        return lax.map(partial(run_tile, program.arms), offsets)
    except MomentsWanted:
        return lax.map(partial(run_tile, dataclasses.replace(program.arms, keeps_moments=True)), offsets)


@cache
def compiled(platform: str | None) -> Any:
    """`run_chunk` under `jit`. Pass None inside a user's own `jit`, where compiler options are refused."""
    options = _CPU_OPTIONS if platform == "cpu" else None
    return jax.jit(run_chunk, static_argnames=("tiles", "width"), compiler_options=options)


def local_devices() -> list[Any]:
    """Those that `jax.default_device` names, or else all of the default back end's."""
    chosen = jax.default_device.value
    return [chosen] if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def trial_words(number: int) -> np.ndarray:
    return np.array(divmod(number, 2**32), np.uint32)


def widest_tile(job: Job, platform: str) -> int:
    """On a CPU a tile's state should stay in cache. On an accelerator each kernel should have plenty to do."""
    values = len(job.points)
    if platform == "cpu":
        lanes = min(2048 if values == 1 else 4096, max(128, 2**17 // job.problem.arms))
        most = min(max(lanes // values, 32), 2**21 // job.outputs)
    else:
        most = min(2**18 // values, 2**25 // job.outputs)
    return min(_WIDTHS, key=lambda width: abs(width - most))


def tiling(job: Job, platform: str, trials: int) -> tuple[int, int]:
    """The number and width of tiles that hold `trials` with little to spare."""
    widest = widest_tile(job, platform)
    fits = ((-(-trials // width), width) for width in _WIDTHS if width <= widest)
    # Each tile has a fixed cost, about that of 32 trials on a CPU.
    return min(fits, key=lambda fit: fit[0] * (fit[1] + (32 if platform == "cpu" else widest)))
