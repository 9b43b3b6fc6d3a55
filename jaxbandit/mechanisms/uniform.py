"""Uniform exploration: Algorithm 1 of Xia et al. (2016)."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxbandit.mechanisms import choose
from jaxbandit.mechanisms.base import ScheduledMechanism
from jaxbandit.mechanisms.bits import Bits
from jaxbandit.mechanisms.stats import Stats, Task


class Uniform(ScheduledMechanism):
    """Takes turns: round t pulls arm t mod K.

    >>> import jaxbandit as jb
    >>> jb.simulate(jb.catalog.xia2016(), Uniform(), rounds=23, trials=1).pulls.tolist()
    [[2, 3, 3, 3, 2, 2, 2, 2, 2, 2]]
    """

    @property
    def anytime(self) -> bool:
        return True

    def schedule(self, task: Task) -> list[tuple[int, int]]:
        sweeps, spare = divmod(task.rounds, task.arms)
        return [(task.arms, sweeps), (spare, min(spare, 1))]

    def step(self, state: Any, stats: Stats, bits: Bits, task: Task) -> tuple[Any, Array]:
        arm = choose.arm_numbers(stats.pulls)
        return state, jnp.broadcast_to((arm >= 1) & (arm <= task.rounds % task.arms), stats.pulls.shape)
