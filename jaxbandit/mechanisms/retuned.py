"""Mechanisms that follow a local index, and tune it anew at a few rounds fixed beforehand."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.kernels import choose
from jaxbandit.kernels.bits import Bits
from jaxbandit.kernels.lanes import where_any
from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.mechanisms.index import IndexMechanism
from jaxbandit.mechanisms.stats import Stats, Task
from jaxbandit.mechanisms.structure import Structure
from jaxbandit.problems.problem import Problem
from jaxbandit.pytree import leaf


class Tuning(NamedTuple):
    order: Array  # [K, T]: the order in which the local index breaks ties
    setting: Array  # [T]: what `retune` last chose


class RetunedMechanism(Mechanism):
    """After one pull of each arm, it runs in epochs. Write `epochs`, `retune` and `rule`; `step` follows."""

    plans_by = "rounds"

    def epochs(self, task: Task) -> list[int]:
        """On the host: the round at which each epoch ends. The last is the horizon."""
        raise TypeError(f"{type(self).__name__} must define epochs(self, task)")

    def retune(self, stats: Stats, epoch: Array, task: Task) -> Array:
        """Each trial's setting [T] for this epoch, counting from 0."""
        raise TypeError(f"{type(self).__name__} must define retune(self, stats, epoch, task)")

    def rule(self, setting: Array) -> IndexMechanism:
        """The local index to follow, with a setting for each trial."""
        raise TypeError(f"{type(self).__name__} must define rule(self, setting)")

    def make_plan(self, task: Task) -> Array:
        """How many pulls are made before each epoch, and at the end."""
        return leaf([task.arms, *self.epochs(task)], np.int32)

    def init(self, task: Task, bits: Bits) -> Tuning:
        return Tuning(choose.random_order(task.arms, bits), jnp.ones(bits.shape, jnp.float32))

    def step(self, state: Tuning, stats: Stats, bits: Bits, task: Task) -> tuple[Tuning, Array]:
        # Of epochs that begin together, all but the last are empty.
        pulls = stats.round.max() - 1
        epoch, begins = (task.plan <= pulls).sum(dtype=jnp.int32) - 1, (task.plan == pulls).any()
        setting = where_any(begins, lambda: self.retune(stats, epoch, task), state.setting)
        _, arm = self.rule(setting).step(state.order, stats, bits, task)
        return Tuning(state.order, setting), arm

    def step_structure(self, problem: Problem, task: Task) -> Structure | None:
        return Structure.EPOCHS
