"""The driver for a local index that is retuned a few times: one block merge for each epoch."""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.drivers.merge import Front, Merge
from jaxbandit.drivers.tile import Tile
from jaxbandit.kernels import choose, over_arms
from jaxbandit.mechanisms.planned import RetunedMechanism
from jaxbandit.mechanisms.stats import Task
from jaxbandit.pytree import pytree
from jaxbandit.scan.environment import INIT, SufficientStats
from jaxbandit.scan.runs import Runs


@pytree
class Epochs:
    rounds: Any
    count: Any  # of epochs that have any pulls. These come first, and the arrays keep one shape for every horizon.
    numbers: Any  # [epochs]
    merges: Merge  # leaves [epochs, ...]

    @staticmethod
    def plan(mechanism: RetunedMechanism, task: Task) -> "Epochs":
        lengths = np.diff([task.arms, *mechanism.epochs(task)])
        numbers = np.argsort(lengths == 0, kind="stable").astype(np.int32)
        plans = {length: Merge.plan(task.arms, [task.arms + length]) for length in set(lengths)}
        merges = jax.tree.map(lambda *x: np.stack(x), *map(plans.get, lengths[numbers]))
        return Epochs(np.int32(task.rounds), np.int32(np.count_nonzero(lengths)), numbers, merges)

    def work(self, arms: int) -> float:
        return Merge(None, self.merges.sizes[:, None], self.merges.commits).work(arms) + 10.0 * arms * self.count

    def run(self, tile: Tile) -> Runs:
        arms, task = tile.arms, Task(tile.arms.count, self.rounds)
        order = choose.random_order(arms.count, tile.bits.fork(INIT))

        def epoch(i: Array, carry: tuple[SufficientStats, Array]) -> tuple[SufficientStats, Array]:
            sums, ok = carry
            tuned = replace(tile, mechanism=tile.mechanism.retune(arms.stats(sums, None), self.numbers[i], task))
            merge = jax.tree.map(lambda x: x[i], self.merges)
            _, front = merge.levels(tuned, order, Front.at(sums), merge.commits[0], aligned=False)
            return front.sums, ok & (front.lowest != over_arms.LEAST).all(0)

        end = tile.repeat(self.count, self.rounds, epoch, (arms.opened(tile.bits), jnp.ones(tile.bits.shape, bool)))
        return jax.tree.map(lambda x: x[None], tile.finish((), *end))
