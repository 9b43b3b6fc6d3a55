"""Uniform exploration: Algorithm 1 of Xia et al. (2016)."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxbandit.kernels import choose
from jaxbandit.kernels.bits import ARM_BITS, Bits
from jaxbandit.kernels.lanes import take
from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.mechanisms.planned import ScheduledMechanism, TurnTakingMechanism
from jaxbandit.mechanisms.stats import Stats, Task
from jaxbandit.problems.problem import Problem


class Uniform(ScheduledMechanism):
    """Takes turns: round t pulls arm t mod K.

    Under a budget, which may end anywhere in a sweep, each trial takes the arms in a random order of its own.

    >>> import jaxbandit as jb
    >>> jb.simulate(jb.catalog.xia2016(), Uniform(), rounds=23, trials=1).pulls.tolist()
    [[2, 3, 3, 3, 2, 2, 2, 2, 2, 2]]
    """

    anytime = True
    chooses_several = True

    def prepare(self, problem: Problem, task: Task) -> Mechanism:
        return super().prepare(problem, task) if task.budget is None else ShuffledTurns()

    def schedule(self, task: Task) -> list[tuple[int, int]]:
        sweeps, spare = divmod(task.rounds, task.arms)
        return [(task.arms, sweeps), (spare, min(spare, 1))]

    def step(self, state: Any, stats: Stats, bits: Bits, task: Task) -> tuple[Any, Array]:
        arm = choose.arm_numbers(stats.pulls)
        return state, jnp.broadcast_to((arm >= 1) & (arm <= task.rounds % task.arms), stats.pulls.shape)


class ShuffledTurns(TurnTakingMechanism):
    anytime = True
    chooses_several = True

    def init(self, task: Task, bits: Bits) -> Array:
        return choose.random_order(task.arms, bits) >> ARM_BITS

    def step(self, state: Array, stats: Stats, bits: Bits, task: Task) -> tuple[Array, Array]:
        # The counter is the round. `stats.t` is that as a float, which cannot count past 2^24.
        return state, take(state, jnp.asarray(bits.counter) % task.arms)
