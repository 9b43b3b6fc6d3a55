"""The driver for mechanisms that take turns under a budget, and may then stay with one arm.

Whole sweeps, and strides of that arm, need no decision. Plain steps make only the pulls near a limit.
"""

import jax.numpy as jnp

from jaxbandit.drivers.bulk import in_bulk, opening_sweep
from jaxbandit.drivers.scan import Scan, TrialState
from jaxbandit.drivers.tile import Tile
from jaxbandit.kernels import choose
from jaxbandit.kernels.lanes import put, take
from jaxbandit.mechanisms.planned import TurnTakingMechanism
from jaxbandit.pytree import pytree
from jaxbandit.scan.environment import STRIDE
from jaxbandit.scan.runs import Runs
from jaxbandit.scan.stopping import Horizon


@pytree
class Turns(Scan):
    def work(self, arms: int) -> float:
        return 3.0 * float(self.horizons.expected[-1]) + arms * (10.0 + arms) * len(self.horizons.expected)

    def step_work(self, tile: Tile) -> int:
        # One that never settles has no arms to compare.
        return 40 if type(tile.mechanism).settled is TurnTakingMechanism.settled else super().step_work(tile)

    def run_to(self, tile: Tile, trials: TrialState, horizon: Horizon) -> tuple[TrialState, Runs]:
        task, everyone = horizon.task(tile.arms.count, trials.clock), tile.arms.numbers
        kept_back = task.budget - tile.mechanism.sweeps_until(task)
        shared = opening_sweep(tile, horizon, (trials.sums, trials.clock), kept_back)
        shared = in_bulk(tile, horizon, shared, everyone, STRIDE, lambda at: at.rounds > 0, kept_back, aligned=True)
        sums, clock = in_bulk(tile, horizon, shared, everyone, 1, lambda _: True, kept_back)
        _, runs = super().run_to(tile, trials._replace(sums=sums, clock=clock), horizon)
        # The next horizon goes on from the end of a stride.
        return trials._replace(sums=shared[0], clock=shared[1]), runs

    def advance(self, tile: Tile, horizon: Horizon, trials: TrialState) -> TrialState:
        trials = super().advance(tile, horizon, trials)
        if (settled := tile.mechanism.settled(trials.state)) is None:
            return trials
        # Wait until all have settled, or each latecomer would make the whole tile go through the strides.
        going, arm = trials.going(horizon), jnp.maximum(settled, 0)[None]
        ready = going & (tile.share(going & (settled == choose.NO_ARM)) == 0)
        own, clock = in_bulk(tile, horizon, (take(trials.sums, arm), trials.clock), arm, STRIDE, lambda _: ready)
        return trials._replace(sums=put(trials.sums, arm, own), clock=clock)
