"""Batches up to a number of rounds. Their lengths are the same in every trial, so the trials keep in step."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self, cast

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.drivers.base import BLOCK, Setup, while_fuelled
from jaxbandit.drivers.batches.base import BatchDriver, batches_per_doubling, decision_cost
from jaxbandit.drivers.sums.base import Targets
from jaxbandit.drivers.sums.growing import GrowingRuns
from jaxbandit.drivers.until_sure.packing import until_all_end
from jaxbandit.kernels.forms import is_gpu_form, launch_apart, repeat
from jaxbandit.kernels.lanes import materialize, put, take, tree_where
from jaxbandit.mechanisms.batched import BatchedMechanism, batch_size, begin_batch
from jaxbandit.mechanisms.stats import Task
from jaxbandit.pytree import PyTree, leaf, pytree, static
from jaxbandit.scan import contract, streams
from jaxbandit.scan.environment import SufficientStats
from jaxbandit.scan.loop import FAILED, SURE, WILLING, Loop
from jaxbandit.scan.runs import Runs


class State(NamedTuple):
    own: PyTree  # the mechanism's state
    sums: SufficientStats
    arm: Array  # [T]: that of the batch under way
    status: Array  # [T], as in the loop
    before: Array  # the pulls made before that batch
    within: Array  # the pulls made in it
    undo: tuple[PyTree, SufficientStats] | None  # with several horizons: `own` and the arm's sums before that batch


@pytree
class Batches(BatchDriver):
    runs: GrowingRuns
    has_several_horizons: bool = static()

    @classmethod
    def plan(cls, setup: Setup) -> Self:
        runs, batches, cost = GrowingRuns.plan(setup, batches_per_doubling(setup), setup.rounds[-1], is_aligned=False)
        cost += batches * decision_cost(setup.arms, setup.stoppings[0].sureness is not None)
        return cls(leaf(cost, np.float32), runs, len(setup.rounds) > 1)

    def with_tables(self, setup: Setup) -> Self:
        return replace(self, runs=self.runs.with_tables(setup.laws))

    @property
    def has_tables(self) -> bool:
        return self.runs.has_tables

    def start(self, loop: Loop) -> State:
        trial, environment = loop.init(), loop.environment

        def sweep(_: Array, sums: SufficientStats) -> SufficientStats:
            return loop.add_all(sums, environment.draw(sums, loop.bits, environment.every_arm, 1))

        # The order of the pulls within a whole sweep changes nothing.
        warm_up = cast(BatchedMechanism, loop.mechanism).warm_up(loop.task(trial.clock))
        sweeps = jnp.minimum(loop.stopping.rounds // environment.arms, warm_up)
        sums = repeat(sweeps, warm_up if is_gpu_form() else None, sweep, trial.sums)
        undo = (trial.state, take(sums, trial.last_arm)) if self.has_several_horizons else None
        return State(trial.state, sums, trial.last_arm, trial.status, sweeps * environment.arms, jnp.int32(0), undo)

    def advance(self, loop: Loop, horizon_index: Array, state: State, fuel: Array) -> tuple[State, Array]:
        def more(state: State) -> Array:
            return state.before + state.within < loop.stopping.rounds

        block = BLOCK if is_gpu_form() else 1
        if loop.stopping.sureness is None:
            return while_fuelled(more, partial(self._batch, loop), state, fuel, block)
        return until_all_end(loop, more, lambda state: state.status == WILLING, self._batch, state, fuel, block)

    def _batch(self, loop: Loop, state: State, fuel: Array) -> tuple[State, Array]:
        """A batch, or as much of it as the fuel and the horizon allow."""
        mechanism, task = cast(BatchedMechanism, loop.mechanism), loop.task(loop.stopping.start(loop.bits.shape))
        may_stop, size = loop.stopping.sureness is not None, batch_size(mechanism, state.before, task)
        # A batch that was paused keeps its arm.
        begins = (state.within == 0) & (fuel > 0)
        moves = begins & (state.status == WILLING) if may_stop else begins
        own, arm, status = tree_where(moves, _decide(loop, state, task), (state.own, state.arm, state.status))
        arm, length = materialize(arm), jnp.minimum(size, loop.stopping.rounds - state.before)
        earlier = materialize(take(state.sums, arm))
        undo = state.undo and tree_where(begins, (state.own, earlier), state.undo)
        sums, made, fuel = self.runs.add(loop, earlier, Targets(arm), jnp.int32(1), state.within, length, fuel)
        sums = materialize(tree_where(status == WILLING, sums, earlier)) if may_stop else sums
        sums, is_over = put(state.sums, arm, launch_apart(sums)), made == size
        before, within = state.before + is_over * size, ~is_over * made
        return State(own, sums, arm, status, before, within, undo), fuel - decision_cost(task.arms, may_stop)

    def finish(self, loop: Loop, state: State) -> Runs:
        return loop.report(state.own, state.sums, state.status != FAILED, state.status == SURE)

    def rewind(self, loop: Loop, state: State) -> State:
        """A batch that the horizon cut short begins again, since its sums depend on the length that is drawn."""
        assert state.undo is not None
        is_cut = (state.within > 0) & (state.status == WILLING)
        own, sums = tree_where(is_cut, state.undo, (state.own, take(state.sums, state.arm)))
        return state._replace(own=own, sums=put(state.sums, state.arm, sums), within=jnp.int32(0))


def _decide(loop: Loop, state: State, task: Task) -> tuple[PyTree, Array, Array]:
    """The mechanism's next state, its arm, and the trials' status."""
    t = state.before + 1
    stats, bits = loop.environment.stats(state.sums, t), loop.bits.on(streams.STEP).at(t)
    decision = begin_batch(cast(BatchedMechanism, loop.mechanism), state.own, stats, bits, task)
    own, wanted = contract.checked_step(loop.mechanism, decision, state.own, bits)
    arm = jnp.clip(wanted, 0, loop.environment.arms - 1)
    return own, arm, jnp.where(arm == wanted, state.status, loop.ending(wanted))
