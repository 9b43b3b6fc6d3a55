"""The driver for mechanisms that choose an arm for a whole batch of pulls."""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.drivers import counts
from jaxbandit.drivers.counts import Counts
from jaxbandit.drivers.tile import Tile
from jaxbandit.kernels.choose import arm_numbers
from jaxbandit.kernels.lanes import materialize, put, take
from jaxbandit.mechanisms.planned import BatchedMechanism
from jaxbandit.mechanisms.stats import Task
from jaxbandit.pytree import pytree, static
from jaxbandit.scan.environment import INIT, STEP, STRIDE, SufficientStats, pull_work
from jaxbandit.scan.runs import Runs

Carry = tuple[Any, SufficientStats, Array]


@pytree
class Batches:
    rounds: Any
    warm_up: Any
    size: Any
    each: Any  # the work of drawing one batch
    counted: bool = static()  # whether a batch's sums come from counts of outcomes, and not pull by pull
    counts: Counts | None = None

    @staticmethod
    def plan(laws: Any, mechanism: BatchedMechanism, task: Task) -> "Batches":
        # The warm-up ends where a stride does, and long batches are whole strides, so they stay aligned.
        warm_up, size = min(1 + STRIDE, task.rounds // task.arms), max(1, task.rounds // mechanism.decisions(task))
        size = 1 if warm_up <= STRIDE else size if size < STRIDE else size - size % STRIDE
        pulled, counted = size * pull_work(laws), float(counts.work(laws, True, size))
        return Batches(
            np.int32(task.rounds), np.int32(warm_up), np.int32(size), np.float32(min(pulled, counted)), counted < pulled
        )

    def with_tables(self, laws: Any) -> "Batches":
        return replace(self, counts=Counts.of(laws, True, self.size)) if self.counted else self

    def work(self, arms: int) -> float:
        return float(self.rounds / self.size * (self.each + 20 + 3 * arms))

    def run(self, tile: Tile) -> Runs:
        arms, bits, task = tile.arms, tile.bits, Task(tile.arms.count, self.rounds)
        sums = arms.unpulled(bits)
        sums = tile.repeat(
            self.warm_up, arms.count, lambda _, sums: arms.pull(sums, bits, arm_numbers(sums.pulls)), sums
        )
        made = self.warm_up * arms.count

        def batch(i: Array, carry: Carry) -> Carry:
            state, sums, ok = carry
            t = made + i * self.size + 1
            state, wanted = tile.mechanism.step(state, arms.stats(sums, t), bits.fork(STEP).at(t), task)
            arm, size = materialize(jnp.clip(wanted, 0, arms.count - 1)), jnp.minimum(self.size, self.rounds - t + 1)

            own = materialize(take(sums, arm))
            own = tile.pull_many(own, arm, size) if self.counts is None else self.counts.add(tile, own, arm, size)
            return state, put(sums, arm, own), ok & (arm == wanted)

        start = tile.mechanism.init(task, bits.fork(INIT)), sums, jnp.ones(bits.shape, bool)
        end = tile.repeat(-((made - self.rounds) // self.size), 3 * arms.count + self.each, batch, start)
        return jax.tree.map(lambda x: x[None], tile.finish(*end))
