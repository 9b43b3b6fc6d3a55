"""`jax.jit`, with a bound on how many compiled programs a process keeps.

JAX keeps every program of a function for as long as the function lives. Each holds some hundreds of memory mappings,
and Linux ends a process that has 65,530. So each program gets a function of its own, which is dropped in its turn.
"""

from collections.abc import Callable, Hashable
from functools import lru_cache, partial
from typing import TypeVar

import jax

from jaxbandit.pytree import PyTree

Output = TypeVar("Output")

MOST_PROGRAMS = 64

_CPU_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    # A tile is too small to be worth splitting, and the other cores have chunks of their own.
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
}


def compiled(
    function: Callable[..., Output],
    like: PyTree,
    platform: str | None = None,
    donate: str | None = None,
    **statics: Hashable,
) -> Callable[..., Output]:
    """`function` under `jit`, for arguments whose structure and shapes follow from those of `like`.

    With a `platform` it is tuned for that. JAX refuses such options inside a user's own `jit`.
    """
    leaves, tree = jax.tree.flatten(like)
    shapes = tuple((leaf.shape, leaf.dtype) for leaf in leaves)
    return _jitted(function, platform, donate, tuple(statics.items()), (tree, shapes, jax.enable_x64.value))


@lru_cache(maxsize=MOST_PROGRAMS)
def _jitted(
    function: Callable[..., Output],
    platform: str | None,
    donate: str | None,
    statics: tuple[tuple[str, Hashable], ...],
    signature: Hashable,
) -> Callable[..., Output]:
    options = _CPU_OPTIONS if platform == "cpu" else None
    return jax.jit(partial(function, **dict(statics)), donate_argnames=donate, compiler_options=options)
