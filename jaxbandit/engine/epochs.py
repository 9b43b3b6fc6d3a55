"""The driver for a local index that is retuned a few times: one block merge for each epoch."""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.engine.arms import INIT, Sums
from jaxbandit.engine.merge import Front, Merge
from jaxbandit.engine.tile import Runs, Tile
from jaxbandit.mechanisms import choose
from jaxbandit.mechanisms.planned import RetunedMechanism
from jaxbandit.mechanisms.stats import Task
from jaxbandit.pytree import pytree


@pytree
class Epochs:
    rounds: Any
    merges: Merge  # leaves [epochs, ...]

    @staticmethod
    def plan(mechanism: RetunedMechanism, task: Task) -> "Epochs":
        lengths = np.diff([task.arms, *mechanism.epochs(task)]).tolist()
        plans = {length: Merge.plan(task.arms, [task.arms + length]) for length in set(lengths)}
        return Epochs(np.int32(task.rounds), jax.tree.map(lambda *x: np.stack(x), *map(plans.get, lengths)))

    def work(self, arms: int) -> float:
        return Merge(None, self.merges.sizes[:, None], self.merges.commits).work(arms)

    def run(self, tile: Tile) -> Runs:
        arms, bits, task = tile.arms, tile.bits, Task(tile.arms.count, self.rounds)
        order = choose.random_order(arms.count, bits.fork(INIT))

        def epoch(number: Array, carry: tuple[Sums, Array]) -> tuple[Sums, Array]:
            sums, ok = carry
            tuned = replace(tile, mechanism=tile.mechanism.retune(arms.stats(sums, None), number, task))
            merge = jax.tree.map(lambda x: x[number], self.merges)
            _, front = merge.levels(tuned, order, Front.at(sums), merge.commits[0], aligned=False)
            return front.sums, ok & (front.lowest != choose.LEAST).all(0)

        start = arms.pull(arms.unpulled(bits), bits, choose.arm_numbers(order)), jnp.ones(bits.shape, bool)
        end = tile.repeat(len(self.merges.sizes), self.rounds, epoch, start)
        return jax.tree.map(lambda x: x[None], tile.finish((), *end))
