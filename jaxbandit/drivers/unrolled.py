"""The block merge's commits on a GPU, where the size of a block is known while tracing.

A commit of Bernoulli pulls takes five launches: for the hashes, the block's indices, storing the fronts, the
tournament, and XLA's count of the passes. A small change here can split one, which `scripts/gpu --dry-run` shows.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.drivers.fronts import Front, after
from jaxbandit.drivers.indices import Indices
from jaxbandit.kernels import choose
from jaxbandit.kernels.forms import fixed_loop, launch_apart, unrolled_loop
from jaxbandit.kernels.interleaved import Interleaved
from jaxbandit.kernels.lanes import STRIDE, tree_where
from jaxbandit.kernels.over_arms import MOST
from jaxbandit.kernels.tournament import Tournament
from jaxbandit.scan.loop import Loop

# How many commits are made for each wait. A level wastes the rest of its last group.
_GROUP = 8


class Race(NamedTuple):
    fronts: Interleaved  # those that are done, and those ahead
    tournament: Tournament
    leader: Array  # [T]: its entry of the order
    left: Array  # [T]: how many more commits are wanted


def commit_unrolled(
    loop: Loop, indices: Indices, is_aligned: bool, size: int, order: Array, done: Front, ahead: Front, count: Array
) -> tuple[Front, Front]:
    """Commit the best block and look further on its arm, `count` times. An arm that has not looked ahead goes first."""
    seed, high, low = (
        _in_every_lane(loop, word) for word in (loop.bits.seed, loop.bits.trial_high, loop.bits.trial_low)
    )
    bits = replace(loop.bits, seed=seed[None], trial_high=high[None], trial_low=low[None])

    def stride(arm: Array, _: Array, front: Front) -> Front:
        return after(loop, indices, front, loop.environment.draw(front.sums, bits, arm, min(size, STRIDE), is_aligned))

    def commit(_: Array, race: Race) -> Race:
        # An index has an axis for the arms. The whole block keeps one, so that XLA need not end a kernel to add it.
        arm = choose.arm_of(race.leader[None])
        _, committed = found = race.fronts.take(arm)
        further = unrolled_loop(-(-size // STRIDE), partial(stride, arm), committed)
        # A surplus commit in the last group stores what it found.
        both = tree_where(race.left[None] > 0, (committed, further), found)
        both, key = launch_apart((both, _key(*both)))
        tournament = race.tournament.replay(key[0], race.leader)
        return Race(race.fronts.put(arm, both), tournament, tournament.leader(), race.left - 1)

    tournament = Tournament.of(_key(done, ahead), order)
    race = Race(Interleaved.of((done, ahead)), tournament, tournament.leader(), _in_every_lane(loop, count))
    race = lax.fori_loop(jnp.int32(0), -(-count // _GROUP), lambda _, race: fixed_loop(_GROUP, commit, race), race)
    return race.fronts.tree(order.shape)


def _key(done: Front, ahead: Front) -> Array:
    return jnp.where(ahead.sums.pulls == done.sums.pulls, MOST, ahead.lowest)


def _in_every_lane(loop: Loop, value: Array) -> Array:
    """A copy for each trial and swept value. XLA gives arithmetic on anything smaller a launch of its own."""
    if loop.sweep_axis is not None:
        value += 0 * lax.axis_index(loop.sweep_axis).astype(value.dtype)
    return launch_apart(jnp.broadcast_to(value, loop.bits.shape))
