"""Batches under a budget, where each trial has its own clock and its own lengths.

The trials reach a budget in two stages. First each goes as far as it would under any larger budget, and is held
there. Then they all end. A larger budget goes on from where they were held, so that it changes no trial.
"""

from dataclasses import replace
from typing import NamedTuple, Self, cast

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.drivers.base import BLOCK, Driver, Setup, while_fuelled
from jaxbandit.drivers.batches.by_rounds import decision_cost
from jaxbandit.drivers.sums.spending import Run, Spending
from jaxbandit.drivers.turns import whole_sweeps
from jaxbandit.drivers.until_sure.packing import until_all_end
from jaxbandit.kernels.forms import is_gpu_form, launch_apart
from jaxbandit.kernels.lanes import materialize, put, take, tree_where
from jaxbandit.mechanisms.batched import BatchedMechanism
from jaxbandit.mechanisms.stats import Task
from jaxbandit.pytree import leaf, pytree, static
from jaxbandit.scan.loop import Loop, TrialState
from jaxbandit.scan.runs import Runs
from jaxbandit.scan.stopping import Clock

_HOLDING, _ENDING, _ENDED = range(3)


class Lanes(NamedTuple):
    trial: TrialState
    is_held: Array  # [T]
    stage: Array


class State(NamedTuple):
    lanes: Lanes
    held: TrialState | None  # with several budgets: the trials as they were held


@pytree
class BudgetBatches(Driver):
    spending: Spending
    has_several_horizons: bool = static()

    @classmethod
    def plan(cls, setup: Setup) -> Self:
        per_doubling = cast(BatchedMechanism, setup.mechanism).decisions(Task(setup.arms))
        spending, batches, cost = Spending.plan(setup, min(per_doubling, 2**30))
        cost += batches * decision_cost(setup.arms, setup.stoppings[0].sureness is not None)
        return cls(leaf(cost, np.float32), spending, len(setup.rounds) > 1)

    def with_tables(self, setup: Setup) -> Self:
        return replace(self, spending=self.spending.with_tables(setup.laws))

    @property
    def has_tables(self) -> bool:
        return self.spending.has_tables

    def start(self, loop: Loop) -> State:
        trial = loop.init()
        return State(_not_held(trial, jnp.int32(_HOLDING)), trial if self.has_several_horizons else None)

    def advance(self, loop: Loop, horizon_index: Array, state: State, fuel: Array) -> tuple[State, Array]:
        def stage(state: State, fuel: Array) -> tuple[State, Array]:
            lanes, fuel = self._until_held_or_ended(loop, state.lanes, fuel)
            held = state.held and tree_where(lanes.stage == _HOLDING, lanes.trial, state.held)
            return State(tree_where(fuel > 0, _not_held(lanes.trial, lanes.stage + 1), lanes), held), fuel

        state = state._replace(lanes=_warm_up(loop, state.lanes))
        return while_fuelled(lambda state: state.lanes.stage < _ENDED, stage, state, fuel)

    def _until_held_or_ended(self, loop: Loop, lanes: Lanes, fuel: Array) -> tuple[Lanes, Array]:
        def is_going(lanes: Lanes) -> Array:
            return loop.is_going(lanes.trial) & ~lanes.is_held

        block = BLOCK if is_gpu_form() else 1
        return until_all_end(loop, lambda _: jnp.bool_(True), is_going, self._batch, lanes, fuel, block)

    def _batch(self, loop: Loop, lanes: Lanes, fuel: Array) -> tuple[Lanes, Array]:
        """The loop's step, with the rest of the batch in place of its one pull."""
        trial, is_pulled = loop.accept(lanes.trial, loop.decide(lanes.trial))
        arm, left = trial.last_arm, jnp.minimum(trial.state.end, loop.stopping.rounds) - trial.clock.rounds
        run = Run(materialize(take(trial.sums, arm)), trial.clock, left * is_pulled, lanes.is_held)
        run, fuel = self.spending.add(loop, run, arm, lanes.stage == _ENDING, fuel)
        trial = trial._replace(sums=put(trial.sums, arm, launch_apart(run.sums)), clock=run.clock)
        cost = decision_cost(loop.environment.arms, loop.stopping.sureness is not None)
        return Lanes(trial, run.is_held, lanes.stage), fuel - cost

    def finish(self, loop: Loop, state: State) -> Runs:
        return loop.finish(state.lanes.trial)

    def rewind(self, loop: Loop, state: State) -> State:
        assert state.held is not None
        return State(_not_held(state.held, jnp.int32(_HOLDING)), state.held)


def _not_held(trial: TrialState, stage: Array) -> Lanes:
    return Lanes(trial, jnp.zeros(trial.status.shape, bool), stage)


def _warm_up(loop: Loop, lanes: Lanes) -> Lanes:
    """The order of the pulls within a whole sweep changes nothing. A trial whose sweep does not fit is held."""
    pulls, is_holding = (
        cast(BatchedMechanism, loop.mechanism).warm_up(loop.task(lanes.trial.clock)) * loop.environment.arms,
        lanes.stage == _HOLDING,
    )

    def is_warming(clock: Clock) -> Array:
        return is_holding & (clock.rounds < pulls)

    trial, _ = whole_sweeps(loop, lanes.trial, 1, is_warming, 0.0, jnp.float32(jnp.inf))
    return Lanes(trial, lanes.is_held | is_warming(trial.clock), lanes.stage)
