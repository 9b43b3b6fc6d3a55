"""Pulls that need no decision, made many at a time for as long as they are certain to leave the trial going."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxbandit.drivers.tile import Tile
from jaxbandit.kernels import over_arms
from jaxbandit.kernels.lanes import materialize, tree_where
from jaxbandit.scan.environment import SufficientStats
from jaxbandit.scan.stopping import Clock, Horizon

Progress = tuple[SufficientStats, Clock]


def in_bulk(
    tile: Tile,
    horizon: Horizon,
    start: Progress,
    arm: Array,
    count: int,
    wanted: Callable[[Clock], Any],
    kept_back: Any = 0.0,
    aligned: bool = False,
) -> Progress:
    """Pull each `arm` [rows, ...] `count` times, again and again in the trials where that is `wanted` and leaves more
    than `kept_back` of the budget."""

    def once(carry: tuple[Progress, Array]) -> tuple[Progress, Array]:
        (sums, clock), _ = carry
        drawn = tile.arms.draw(sums, tile.bits, arm, count, aligned)
        ahead, spend = tile.arms.add_all(sums, drawn), over_arms.sum(reduce(jnp.add, (cost for _, cost in drawn)))
        later = clock.tick(spend, count * len(arm))
        if len(arm) == 1:  # When these pulls begin depends on the other trials, so they must round as single ones do.
            ahead, later = sums, clock
            for reward, cost in drawn:
                ahead, later = tile.arms.add(ahead, reward, cost), later.tick(cost[0])
        fits = (
            wanted(clock) & (spend < horizon.room(clock) - kept_back * (1 + 2**-18)) & (later.rounds < horizon.rounds)
        )
        sums, clock = tree_where(fits := materialize(fits), (materialize(ahead), later), (sums, clock))
        return (sums, clock), tile.share(fits & wanted(clock)) > 0

    more = tile.share(jnp.broadcast_to(wanted(start[1]), tile.bits.shape)) > 0
    return tile.repeat_while(lambda carry: carry[1], 4 * count * len(arm), once, (start, more))[0]


def opening_sweep(tile: Tile, horizon: Horizon, start: Progress, kept_back: Any = 0.0) -> Progress:
    return in_bulk(tile, horizon, start, tile.arms.numbers, 1, lambda clock: clock.rounds == 0, kept_back)
