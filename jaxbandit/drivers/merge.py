"""The block merge: the pulls of a local index, at a cost per pull that does not grow with the arms.

Let M(s) be the lowest index that an arm has shown before its pull s. Always pulling the largest index takes the
pulls in falling order of M. So look a block of b pulls ahead on every arm, commit the block whose M is highest, and
look further on that arm alone. At that moment each rival has at most b − 1 uncommitted pulls that rank higher, so
with L rounds left, ⌊(L − (K − 1)(b − 1)) / b⌋ commits are certain to lie inside the true run. Smaller and smaller
blocks, down to single pulls, then end on exactly the plain scan's state.
"""

from functools import partial, reduce
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.drivers.tile import Tile, each_horizon
from jaxbandit.kernels import choose, over_arms
from jaxbandit.kernels.interleaved import Interleaved
from jaxbandit.kernels.lanes import tree_where
from jaxbandit.kernels.tournament import Tournament
from jaxbandit.mechanisms.stats import Task
from jaxbandit.pytree import pytree
from jaxbandit.scan.environment import INIT, STRIDE, SufficientStats
from jaxbandit.scan.runs import Runs

# Block sizes after the first, which is chosen for the horizon. Each divides those before, so blocks stay aligned.
_SIZES = 2048, 512, 128, 32, 8, 4, 2, 1


class Front(NamedTuple):
    """How far each arm has got."""

    sums: SufficientStats
    lowest: Array  # M, as an int32 key

    @staticmethod
    def at(sums: SufficientStats) -> "Front":
        return Front(sums, jnp.full(sums.pulls.shape, over_arms.MOST, jnp.int32))


@pytree
class Merge:
    rounds: Any  # [H], rising
    sizes: Any  # [levels]
    commits: Any  # [H, levels]. The first level goes on from the horizon before; the others finish a copy of it.

    @staticmethod
    def plan(arms: int, horizons: list[int]) -> "Merge":
        plans = (Merge._starting_with(STRIDE << j, arms, np.array(horizons, np.int32)) for j in range(10))
        return min(plans, key=lambda plan: plan.work(arms))

    @staticmethod
    def _starting_with(top: int, arms: int, rounds: np.ndarray) -> "Merge":
        sizes = np.array([top, *_SIZES], np.int32)
        left, commits = rounds - arms, np.zeros((len(rounds), len(sizes)), np.int32)
        for level, size in enumerate(sizes):
            if level == 0 or size < top:
                commits[:, level] = np.maximum(0, (left - (arms - 1) * (size - 1)) // size)
                left -= commits[:, level] * size
        commits[:, 0] = np.diff(commits[:, 0], prepend=0)
        return Merge(rounds, sizes, commits)

    def work(self, arms: int) -> float:
        primed = np.where(self.commits > 0, arms * (self.sizes + 4.0), 0)
        return float((primed + self.commits * (self.sizes + float(_commit_work(arms)))).sum())

    def run(self, tile: Tile) -> Runs:
        arms, bits = tile.arms, tile.bits
        order = tile.mechanism.init(Task(arms.count, self.rounds[-1]), bits.fork(INIT))

        def run_to(shared: Front, commits: Array) -> tuple[Front, Runs]:
            shared, front = self.levels(tile, order, shared, commits, aligned=True)
            # A NaN ranks last, so an arm that reaches one stays there, unless it is committed and so enters M.
            sound = (front.lowest != over_arms.LEAST) & tile.index_is_own(front.sums, None)
            return shared, tile.finish(order, front.sums, sound.all(0))

        return each_horizon(run_to, Front.at(arms.opened(bits)), self.commits)

    def levels(self, tile: Tile, order: Array, start: Front, commits: Array, aligned: bool) -> tuple[Front, Front]:
        """The front after the first level, and after the last."""
        needed = jnp.flatnonzero(commits, size=len(commits)).astype(jnp.int32)

        def level(i: Array, fronts: tuple[Front, Front]) -> tuple[Front, Front]:
            front = _merge(tile, order, fronts[1], aligned, self.sizes[needed[i]], commits[needed[i]])
            return tree_where(needed[i] == 0, front, fronts[0]), front

        return lax.fori_loop(jnp.int32(0), (commits > 0).sum(dtype=jnp.int32), level, (start, start))


def _merge(tile: Tile, order: Array, front: Front, aligned: bool, size: Array, commits: Array) -> Front:
    """Commit `commits` blocks of `size` pulls."""
    arms = tile.arms

    def look_ahead(block: Front, arm: Array) -> Front:
        def stride(count: int, wanted: Any, _: Array, block: Front) -> Front:
            """The first `wanted` of the next `count` pulls."""
            sums, shown = block.sums, []
            for j, (reward, cost) in enumerate(arms.draw(sums, tile.bits, arm, count, aligned)):
                shown.append(jnp.where(j < wanted, tile.own_index(sums, None), jnp.inf))
                sums = arms.add(sums, reward, cost, jnp.int32(j < wanted))
            return Front(
                sums, jnp.minimum(block.lowest, over_arms.to_sort_key(reduce(jnp.minimum, shown), nan=over_arms.LEAST))
            )

        whole = partial(stride, STRIDE, STRIDE)
        if arm.ndim > 1:  # On all the arms at once, it can be long enough to need to listen for Ctrl-C.
            block = tile.repeat(size // STRIDE, STRIDE * arms.count, whole, block)
        else:
            block = lax.fori_loop(jnp.int32(0), size // STRIDE, whole, block)
        # Flips come eight to a hash, so it is quicker to draw a few too many than to draw them singly.
        steps, short = (jnp.int32(size < STRIDE), (4, size)) if arms.flips_only else (size % STRIDE, (1, 1))
        return lax.fori_loop(jnp.int32(0), steps, partial(stride, *short), block)

    def commit(_: Array, carry: tuple[Interleaved, Tournament]) -> tuple[Interleaved, Tournament]:
        blocks, tournament = carry
        rank = tournament.leader()
        _, done = blocks.take(arm := choose.arm_of(rank))
        ahead = look_ahead(done, arm)
        return blocks.put(arm, (done, ahead)), tournament.replay(ahead.lowest, rank)

    ahead = look_ahead(front, choose.arm_numbers(order))
    start = Interleaved.of((front, ahead)), Tournament.of(ahead.lowest, order)
    return tile.repeat(commits, size + _commit_work(arms.count), commit, start)[0].tree(order.shape)[0]


def _commit_work(arms: int) -> int:
    """About how many pulls take as long as choosing and storing one block."""
    return 12 + min(arms // 5, 3 * arms.bit_length())
