"""Mechanisms that choose an arm for a whole batch of pulls."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.kernels.bits import Bits
from jaxbandit.kernels.choose import NO_ARM
from jaxbandit.kernels.lanes import STRIDE, tree_where
from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.mechanisms.stats import Stats, Task
from jaxbandit.mechanisms.structure import Structure
from jaxbandit.problems.problem import Problem
from jaxbandit.pytree import PyTree, fresh_containers, leaf

# The warm-up ends where a stride does.
LONGEST_WARM_UP = 1 + STRIDE


class Batching(NamedTuple):
    warm_up: Array  # pulls of each arm before the first batch
    size: Array  # pulls in a batch


class BatchedMechanism(Mechanism):
    """The arms take turns to warm up, for up to nine pulls each. Then each batch goes to the arm that `choose_batch`
    names. Write that and `decisions`; `step` follows."""

    plans_by = "rounds"

    def decisions(self, task: Task) -> int:
        """On the host: about how many batches there are to be."""
        raise TypeError(f"{type(self).__name__} must define decisions(self, task)")

    def choose_batch(self, state: PyTree, stats: Stats, bits: Bits, task: Task) -> tuple[PyTree, Array]:
        """The next state, and the arm [T] that gets the next batch."""
        raise TypeError(f"{type(self).__name__} must define choose_batch(self, state, stats, bits, task)")

    def make_plan(self, task: Task) -> Batching:
        # A long batch is whole strides, which are quicker to draw.
        warm_up = min(LONGEST_WARM_UP, task.rounds // task.arms)
        size = max(1, task.rounds // self.decisions(task)) if warm_up > STRIDE else 1
        return Batching(leaf(warm_up, np.int32), leaf(size if size < STRIDE else size - size % STRIDE, np.int32))

    def step(self, state: PyTree, stats: Stats, bits: Bits, task: Task) -> tuple[PyTree, Array]:
        pulls = stats.round - 1
        since_warm_up = pulls - task.plan.warm_up * task.arms
        starts_batch = (since_warm_up >= 0) & (since_warm_up % task.plan.size == 0)
        otherwise = jnp.where(since_warm_up < 0, pulls % task.arms, stats.last_arm)
        chosen_state, chosen = self.choose_batch(fresh_containers(state), stats, bits, task)
        # Any negative number spoils the trial, since a batch cannot stop one.
        return tree_where(starts_batch, (chosen_state, jnp.maximum(chosen, NO_ARM)), (state, otherwise))

    def step_structure(self, problem: Problem, task: Task) -> Structure | None:
        return Structure.BATCHES
