"""The plain driver: one pull a step. It runs any mechanism, and the faster drivers are tested against it."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandit.drivers.tile import Tile, each_horizon
from jaxbandit.kernels.choose import NO_ARM, STOP, WAIT, arm_numbers
from jaxbandit.kernels.lanes import materialize, put, take, tree_where
from jaxbandit.pytree import pytree
from jaxbandit.scan.contract import checked_start, checked_state, checked_step
from jaxbandit.scan.environment import INIT, OBSERVE, STEP, SufficientStats
from jaxbandit.scan.runs import Runs
from jaxbandit.scan.stopping import Clock, Horizon


class TrialState(NamedTuple):
    state: Any
    sums: SufficientStats
    clock: Clock
    last: Array  # the arm of the latest pull
    status: Array  # 0 while the mechanism is willing; else STOP, or NO_ARM if it failed

    def going(self, horizon: Horizon) -> Array:
        return (self.status == 0) & horizon.allows(self.clock)


@pytree
class Scan:
    horizons: Horizon  # leaves [H], rising

    def work(self, arms: int) -> float:
        return float(self.horizons.expected[-1]) * (10 + arms)

    def run(self, tile: Tile) -> Runs:
        zeros, clock = jnp.zeros(tile.bits.shape, jnp.int32), self.horizons.start(tile.bits.shape)
        task = jax.tree.map(lambda x: x[-1], self.horizons).task(tile.arms.count, clock)
        state = checked_start(tile.mechanism, tile.mechanism.init(task, tile.bits.fork(INIT)), tile.bits)
        start = TrialState(state, tile.arms.unpulled(tile.bits), clock, zeros, zeros)
        return each_horizon(partial(self.run_to, tile), start, self.horizons)

    def run_to(self, tile: Tile, trials: TrialState, horizon: Horizon) -> tuple[TrialState, Runs]:
        # Each trial stops at its own time, and waits there for the rest of the tile.
        trials = tile.repeat_while(
            lambda trials: tile.share(trials.going(horizon)) > 0,
            self.step_work(tile),
            partial(self.advance, tile, horizon),
            trials,
        )
        return trials, self.finish(tile, horizon, trials)

    def step_work(self, tile: Tile) -> int:
        return 4 * (10 + tile.arms.count)

    def advance(self, tile: Tile, horizon: Horizon, trials: TrialState) -> TrialState:
        arms, bits = tile.arms, tile.bits
        trials, arm, pulls = self.choose(tile, horizon, trials)
        own = materialize(take(trials.sums, arm))
        reward, cost = arms.draw(own, bits, arm, 1)[0]
        observed = bits.fork(OBSERVE).at(trials.clock.rounds)
        state = tile.mechanism.observe(trials.state, arm, *(x.astype(jnp.float32) for x in (reward, cost)), observed)
        state = tree_where(pulls, checked_state(tile.mechanism, "observe", state, trials.state), trials.state)
        own, clock = materialize(
            tree_where(pulls, (arms.add(own, reward, cost), trials.clock.tick(cost)), (own, trials.clock))
        )
        return trials._replace(state=state, sums=put(trials.sums, arm, own), clock=clock)

    def choose(self, tile: Tile, horizon: Horizon, trials: TrialState) -> tuple[TrialState, Array, Array]:
        """Ask the mechanism. Returns the trials, an arm for each, and whether that arm is to be pulled."""
        arms, t, going = tile.arms, trials.clock.rounds + 1, trials.going(horizon)
        returned = tile.mechanism.step(
            trials.state, arms.stats(trials.sums, t), tile.bits.fork(STEP).at(t), horizon.task(arms.count, trials.clock)
        )
        state, wanted = checked_step(tile.mechanism, returned, trials.state, tile.bits)
        wanted = materialize(jnp.where(going, wanted, WAIT))
        pulls = (wanted >= 0) & (wanted < arms.count)
        status = jnp.where(pulls | (wanted == WAIT), trials.status, jnp.where(wanted == STOP, STOP, NO_ARM))
        arm = materialize(jnp.where(pulls, wanted, trials.last))
        return trials._replace(state=tree_where(going, state, trials.state), last=arm, status=status), arm, pulls

    def finish(self, tile: Tile, horizon: Horizon, trials: TrialState) -> Runs:
        arms, clock = tile.arms, trials.clock
        runs = tile.finish(trials.state, trials.sums, (trials.status != NO_ARM) & ~horizon.cut_short(clock))
        if clock.spent is None or arms.variants is not None:  # A likelihood ratio needs every sample.
            return runs
        # A pull that overdraws the budget is paid for, but its reward is not collected.
        own = take(trials.sums, trials.last)
        reward, _ = arms.draw(own._replace(pulls=own.pulls - 1), tile.bits, trials.last, 1)[0]
        forfeit = (arm_numbers(runs.pulls) == trials.last) & horizon.overdrawn(clock)
        return runs._replace(reward_sum=jnp.maximum(runs.reward_sum - forfeit * (reward * arms.scales[0]), 0))
