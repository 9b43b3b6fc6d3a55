"""Batches under a budget, where each trial has its own clock and its own lengths.

The trials reach a budget in two stages. First each goes as far as it would under any larger budget, and is held
there. Then they all end. A larger budget goes on from where they were held, so the smaller one changes no trial.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self, cast

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.drivers.base import BLOCK, Setup, mean_over_sweep, while_fuelled
from jaxbandit.drivers.batches.base import BatchDriver, batches_per_doubling, decision_cost
from jaxbandit.drivers.sums.spending import FREE, HELD, Run, Spending
from jaxbandit.drivers.turns import whole_sweeps
from jaxbandit.drivers.until_sure.packing import until_all_end
from jaxbandit.kernels.forms import is_gpu_form, launch_apart
from jaxbandit.kernels.lanes import materialize, put, take, tree_where
from jaxbandit.mechanisms.batched import BatchedMechanism, next_batch
from jaxbandit.pytree import leaf, pytree, static
from jaxbandit.scan.loop import Loop, TrialState
from jaxbandit.scan.runs import Runs
from jaxbandit.scan.stopping import Clock

_HOLDING, _ENDING, _ENDED = range(3)


class Lanes(NamedTuple):
    trial: TrialState
    spent_before: Array  # [T]: by the start of the batch under way
    most: Array  # [T], as in a `Run`
    stage: Array

    def released(self, stage: Array | int) -> Lanes:
        """At the start of a stage, when no trial is held."""
        return self._replace(most=jnp.full_like(self.most, FREE), stage=jnp.int32(stage))


class State(NamedTuple):
    lanes: Lanes
    held: Lanes | None  # with several budgets: the trials as they were held


@pytree
class BudgetBatches(BatchDriver):
    spending: Spending
    has_several_horizons: bool = static()

    @classmethod
    def plan(cls, setup: Setup) -> Self:
        spending, batches, cost = Spending.plan(setup, batches_per_doubling(setup))
        cost += batches * decision_cost(setup.arms, setup.stoppings[0].sureness is not None)
        return cls(leaf(cost, np.float32), spending, len(setup.rounds) > 1)

    def with_tables(self, setup: Setup) -> Self:
        return replace(self, spending=self.spending.with_tables(setup.laws))

    @property
    def has_tables(self) -> bool:
        return self.spending.has_tables

    def start(self, loop: Loop) -> State:
        shape = loop.bits.shape
        lanes = Lanes(loop.init(), jnp.zeros(shape, jnp.float32), jnp.full(shape, FREE, jnp.int32), jnp.int32(_HOLDING))
        return State(lanes, lanes if self.has_several_horizons else None)

    def advance(self, loop: Loop, horizon_index: Array, state: State, fuel: Array) -> tuple[State, Array]:
        def stage(state: State, fuel: Array) -> tuple[State, Array]:
            lanes, fuel = self._until_held_or_ended(loop, state.lanes, fuel)
            held = state.held and tree_where(lanes.stage == _HOLDING, lanes, state.held)
            return State(tree_where(fuel > 0, lanes.released(lanes.stage + 1), lanes), held), fuel

        state = state._replace(lanes=_warm_up(loop, state.lanes))
        return while_fuelled(lambda state: state.lanes.stage < _ENDED, stage, state, fuel)

    def _until_held_or_ended(self, loop: Loop, lanes: Lanes, fuel: Array) -> tuple[Lanes, Array]:
        def is_going(lanes: Lanes) -> Array:
            return loop.is_going(lanes.trial) & (lanes.most != HELD)

        block = BLOCK if is_gpu_form() else 1
        if loop.stopping.sureness is not None:
            return until_all_end(loop, lambda _: jnp.bool_(True), is_going, self._batch, lanes, fuel, block)
        # Twice the pulls are only a few more batches, so the trials end too close together for packing to pay.
        return while_fuelled(
            lambda lanes: mean_over_sweep(loop, is_going(lanes)) > 0, partial(self._batch, loop), lanes, fuel, block
        )

    def _batch(self, loop: Loop, lanes: Lanes, fuel: Array) -> tuple[Lanes, Array]:
        """The loop's step, with the rest of the batch in place of its one pull."""
        trial, (stats, bits, task) = lanes.trial, loop.view(lanes.trial)
        # Some trial nearly always begins a batch, and the step's test for that would keep XLA from fusing the rule.
        begun = next_batch(cast(BatchedMechanism, loop.mechanism), stats, bits, task), task.spent
        begins = trial.clock.rounds >= trial.state.end
        batch, spent_before = tree_where(begins, begun, (trial.state, lanes.spent_before))
        trial, is_pulled = loop.accept(trial, (batch, batch.arm))
        arm, left = trial.last_arm, jnp.minimum(batch.end, loop.stopping.rounds) - trial.clock.rounds
        run = Run(materialize(take(trial.sums, arm)), trial.clock, left * is_pulled, spent_before, lanes.most)
        run, fuel = self.spending.add(loop, run, arm, lanes.stage == _ENDING, fuel)
        trial = trial._replace(sums=put(trial.sums, arm, launch_apart(run.sums)), clock=run.clock)
        cost = decision_cost(loop.environment.arms, loop.stopping.sureness is not None)
        return Lanes(trial, spent_before, run.most, lanes.stage), fuel - cost

    def finish(self, loop: Loop, state: State) -> Runs:
        return loop.finish(state.lanes.trial)

    def rewind(self, loop: Loop, state: State) -> State:
        assert state.held is not None
        return State(state.held.released(_HOLDING), state.held)


def _warm_up(loop: Loop, lanes: Lanes) -> Lanes:
    """The order of the pulls within a whole sweep changes nothing. A trial whose sweep does not fit is held."""
    sweeps = cast(BatchedMechanism, loop.mechanism).warm_up(loop.task(lanes.trial.clock))

    def is_warming(clock: Clock) -> Array:
        return (lanes.stage == _HOLDING) & (clock.rounds < sweeps * loop.environment.arms)

    trial, _ = whole_sweeps(loop, lanes.trial, 1, is_warming, 0.0, jnp.float32(jnp.inf))
    return lanes._replace(trial=trial, most=jnp.where(is_warming(trial.clock), HELD, lanes.most))
