"""Mechanisms that pull the arm with the largest index."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxbandit.kernels import choose
from jaxbandit.kernels.bits import Bits
from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.mechanisms.stats import Stats, Task

STRAY = 252  # a fork that mechanisms do not use


class IndexMechanism(Mechanism):
    """Pulls each arm once, in random order, and from then on the arm with the largest `index`.

    Set `local = True` if an arm's index reads only that arm's statistics and not `stats.t`. The engine can then
    take pulls in blocks, with the same result and many times faster. If it does read `stats.t`, but never falls as
    t grows, `grows_with_t = True` allows a smaller shortcut.

    >>> class Optimist(IndexMechanism):
    ...     c: float = 1.0
    ...     local = True
    ...     def index(self, stats):
    ...         return (stats.reward_mean + self.c / jnp.sqrt(stats.pulls)) / stats.cost_mean
    >>> Optimist(c=[1, 2]).grid()
    [Optimist(c=1.0), Optimist(c=2.0)]
    """

    local = False
    grows_with_t = False

    @property
    def anytime(self) -> bool:
        # Only `prepare` can tell an index the horizon.
        return type(self).prepare is Mechanism.prepare

    def index(self, stats: Stats) -> Array:
        """[K, ...]: how much it wants each arm. Infinities are fine; a NaN spoils the trial."""
        raise TypeError(f"{type(self).__name__} must define index(self, stats)")

    def stray(self, t: Array, bits: Bits, arms: int) -> Array | None:
        """The arm that chance picks in round `t`, whatever the index says, or NO_ARM. None if it never strays."""
        return None

    def checked_index(self, stats: Stats) -> Array:
        """`index` in float32, or a sentence about its shape."""
        index = jnp.asarray(self.index(stats), jnp.float32)
        if index.shape != stats.pulls.shape:
            raise ValueError(
                f"{type(self).__name__}.index must return one value for each arm and trial, in the shape of "
                f"stats.pulls, {stats.pulls.shape}, but it returned the shape {index.shape}"
                + (". A local index sees one arm at a time, so it cannot use a value for each arm" * self.local)
            )
        return index

    def init(self, task: Task, bits: Bits) -> Any:
        return choose.random_order(task.arms, bits) if self.local else ()

    def step(self, state: Any, stats: Stats, bits: Bits, task: Task) -> tuple[Any, Array]:
        index = self.checked_index(stats)
        # The block merge needs a strict order, which near ties would break.
        tied = choose.argmax_mask(index, ulps=0) if self.local else choose.argmax_mask(index)
        wanted = jnp.where(stats.t <= task.arms, stats.pulls == 0, tied)
        arm = choose.first_of(wanted, state) if self.local else choose.any_of(wanted, bits)
        stray = self.stray(stats.t, bits.fork(STRAY), task.arms)
        return state, arm if stray is None else jnp.where(stray == choose.NO_ARM, arm, stray)


def safe_divide(above: Array, below: Array) -> Array:
    """For an index: the quotient, or +∞ where the cost estimate `below` is 0 or less."""
    return jnp.where(below <= 0, jnp.inf, above / below)
