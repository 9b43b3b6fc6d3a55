"""The driver for mechanisms that take turns under a budget, and may then stay with one arm.

Whole sweeps, and strides of that arm, need no decision. Plain steps make only the pulls near a limit.
"""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxbandit.engine.arms import STRIDE, Sums
from jaxbandit.engine.horizon import Clock, Horizon
from jaxbandit.engine.stepwise import Stepwise, Trials
from jaxbandit.engine.tile import Runs, Tile
from jaxbandit.lanes import only, put, settle, take, total
from jaxbandit.mechanisms import choose
from jaxbandit.pytree import pytree


@pytree
class Turns(Stepwise):
    def work(self, arms: int) -> float:
        return 3.0 * float(self.horizons.expected[-1])

    def run_to(self, tile: Tile, trials: Trials, horizon: Horizon) -> tuple[Trials, Runs]:
        sums, clock, task = trials.sums, trials.clock, horizon.task(tile.arms.count, trials.clock)
        kept_back = task.budget - tile.mechanism.sweeps_until(task)
        for count in (STRIDE, 1):
            sums, clock = _in_bulk(tile, horizon, sums, clock, choose.arm_numbers(sums.pulls), count, kept_back)
        # The next horizon goes on from the end of a sweep.
        trials = trials._replace(sums=sums, clock=clock)
        return trials, super().run_to(tile, trials, horizon)[1]

    def advance(self, tile: Tile, horizon: Horizon, trials: Trials) -> Trials:
        trials = super().advance(tile, horizon, trials)
        if (settled := tile.mechanism.settled(trials.state)) is None:
            return trials
        # Wait until all have settled, or each latecomer would make the whole tile go through the strides.
        ready = tile.share(trials.going(horizon) & (settled == choose.NO_ARM)) == 0
        arm, kept_back = jnp.maximum(settled, 0)[None], jnp.where(trials.going(horizon), 0, jnp.inf)
        own, clock = _in_bulk(tile, horizon, take(trials.sums, arm), trials.clock, arm, STRIDE, kept_back, ready)
        return trials._replace(sums=put(trials.sums, arm, own), clock=clock)


def _in_bulk(
    tile: Tile, horizon: Horizon, sums: Sums, clock: Clock, arm: Array, count: int, kept_back: Array, ready: Any = True
) -> tuple[Sums, Clock]:
    """Pull each `arm` [rows, ...] `count` times, again and again while that leaves more than `kept_back` unspent."""

    def once(carry: tuple[Sums, Clock, Array]) -> tuple[Sums, Clock, Array]:
        (sums, clock, _), ahead = carry, carry[0]
        drawn = tile.arms.draw(sums, tile.bits, arm, count)
        for reward, cost in drawn:
            ahead = tile.arms.add(ahead, reward, cost)
        spend = total(sum(cost for _, cost in drawn))
        later = clock.tick(spend, count * len(arm))
        fits = settle((spend < horizon.room(clock) - kept_back * (1 + 2**-18)) & (later.rounds < horizon.rounds))
        return *only(fits, (ahead, later), (sums, clock)), tile.share(fits) > 0

    return tile.repeat_while(lambda carry: carry[2], 4 * count * len(arm), once, (sums, clock, jnp.asarray(ready)))[:2]
