"""The driver for mechanisms that choose an arm for a whole batch of pulls."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.engine.arms import INIT, STEP, Sums
from jaxbandit.engine.samplers import Coins
from jaxbandit.engine.tile import Runs, Tile
from jaxbandit.lanes import put, settle, take
from jaxbandit.mechanisms.choose import arm_numbers
from jaxbandit.mechanisms.planned import BatchedMechanism
from jaxbandit.mechanisms.stats import Task
from jaxbandit.pytree import pytree

Carry = tuple[Any, Sums, Array]


@pytree
class Batches:
    rounds: Any
    warm_up: Any
    size: Any

    @staticmethod
    def plan(mechanism: BatchedMechanism, task: Task) -> "Batches":
        # The warm-up ends where a group of samples does, and long batches are whole groups, so they stay aligned.
        warm_up, size = min(1 + Coins.group, task.rounds // task.arms), max(1, task.rounds // mechanism.decisions(task))
        size = size if size < Coins.group else size - size % Coins.group
        return Batches(*(np.int32(x) for x in (task.rounds, warm_up, size if warm_up > Coins.group else 1)))

    def work(self, arms: int) -> float:
        return float(self.rounds) * (1 + (20 + 3 * arms) / float(self.size))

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
            arm, size = settle(jnp.clip(wanted, 0, arms.count - 1)), jnp.minimum(self.size, self.rounds - t + 1)

            def group(_: Array, own: Sums) -> Sums:
                for reward, cost in arms.draw(own, bits, arm, Coins.group, aligned=True):
                    own = arms.add(own, reward, cost)
                return own

            own = tile.repeat(size // Coins.group, 4 * Coins.group, group, settle(take(sums, arm)))
            own = tile.repeat(size % Coins.group, 8, lambda _, own: arms.pull(own, bits, arm), own)
            return state, put(sums, arm, own), ok & (arm == wanted)

        start = tile.mechanism.init(task, bits.fork(INIT)), sums, jnp.ones(bits.shape, bool)
        end = tile.repeat(-((made - self.rounds) // self.size), 3 * arms.count + 4 * self.size, batch, start)
        return jax.tree.map(lambda x: x[None], tile.finish(*end))
