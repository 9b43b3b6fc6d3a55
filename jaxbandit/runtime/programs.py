"""The one compiled function: a chunk of trials, tile by tile, vmapped over the hyperparameter values."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.drivers import tile
from jaxbandit.drivers.tile import SWEEP, Tile
from jaxbandit.kernels.bits import Bits
from jaxbandit.mechanisms.stats import MomentsWanted
from jaxbandit.runtime.jobs import Program
from jaxbandit.scan.environment import Environment
from jaxbandit.scan.runs import Runs

_tickets = itertools.count()

_CPU_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    # A tile is too small to be worth splitting, and the other cores have chunks of their own.
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
}


def run_chunk(program: Program, seed: Any, first: Any, ticket: Any, *, tiles: int, width: int) -> Runs:
    """`tiles` × `width` trials, from the trial number `first` = (high word, low word), as [tiles, V, H, ..., T]."""

    def run_tile(arms: Environment, offset: Array) -> Runs:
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


@contextmanager
def calling(platform: str, seed: Any, threads: int) -> Iterator[tuple[ThreadPoolExecutor, Callable[..., Runs]]]:
    """Threads, and a function for them to run a chunk with. On the way out, chunks that `listen` are abandoned."""
    ticket, x64, pool = next(_tickets), jax.enable_x64.value, ThreadPoolExecutor(threads)

    def call(program: Program, first: int, tiles: int, width: int, listen: bool) -> Runs:
        where = np.uint32(seed), trial_words(first), np.int32(ticket) if listen else None
        with jax.enable_x64(x64):  # The caller's setting may be local to its thread.
            runs = jax.device_get(compiled(platform)(program, *where, tiles=tiles, width=width))
        if ticket in tile.abandoned:
            raise CancelledError
        return runs

    try:
        yield pool, call
    finally:
        tile.abandoned.add(ticket)
        pool.shutdown(cancel_futures=True)
        tile.abandoned.remove(ticket)


def trial_words(number: int) -> np.ndarray:
    return np.array(divmod(number, 2**32), np.uint32)
