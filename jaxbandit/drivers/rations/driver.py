"""The driver for rationed mechanisms, which bring every survivor's spend up to a level in each phase.

While the budget lasts, the order of a phase's pulls changes nothing. So an *attempt* brings the survivors up to a level
one after another, and is undone if it leaves no money. Near the end the levels rise by less and less, and the last
few pulls are made in the loop's order.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self, cast

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.drivers.base import Driver, Setup, pull_cost, while_fuelled
from jaxbandit.drivers.rations.strides import TURN_COST, Spending, in_any_lane, spend
from jaxbandit.drivers.rations.tabled import TabledPhases
from jaxbandit.kernels import over_arms
from jaxbandit.kernels.forms import launch_apart
from jaxbandit.kernels.lanes import materialize, put, take, tree_where
from jaxbandit.mechanisms.rationed import RationedMechanism, least_spend, next_arm
from jaxbandit.mechanisms.stats import Stats
from jaxbandit.pytree import fresh_containers, leaf, pytree, static
from jaxbandit.scan import streams
from jaxbandit.scan.environment import SufficientStats
from jaxbandit.scan.loop import FAILED, Loop, TrialState
from jaxbandit.scan.runs import Runs
from jaxbandit.scan.stopping import ROUND_LIMIT

# The costs of ending a phase, for each arm that is to be named, and of an attempt; both for each row.
_RANKING_COST, _ATTEMPT_COST = 4.0, 10.0
# An attempt aims to spend at most this share of what is left, so that it seldom has to be undone.
_SHARE_OF_THE_REST = 15 / 16
# Raising the level by fewer pulls than this is slower than making them in order.
_FEWEST_PULLS = 2
# About how many attempts it takes to spend the end of a budget.
_LAST_ATTEMPTS = 12
# To owe this much is to owe one pull that is not free.
_ANYTHING = np.finfo(np.float32).tiny


class State(NamedTuple):
    trial: TrialState
    phase: Array
    pieces: Array  # how many of this phase's have been drawn from tables
    tabled: Array | None  # [K, T]: the pulls that were drawn from tables
    longest_rise: Array  # [T]: of the level in one attempt. It is infinite until one has been undone.
    paused: Spending  # the attempt that is under way, if `is_paused`
    is_paused: Array


@pytree
class Rationing(Driver):
    tabled: TabledPhases | None
    pull_cost: int = static()

    @classmethod
    def plan(cls, setup: Setup) -> Self:
        live, tabled = np.asarray(setup.plans[0].live), TabledPhases.plan(setup)
        cost = setup.arms * (_RANKING_COST * setup.top * len(live) + _ATTEMPT_COST * _LAST_ATTEMPTS)
        if tabled is None:
            cost += setup.expected_rounds * pull_cost(setup.laws) + TURN_COST * live.sum()
        else:
            cost += tabled.cost(setup)
        return cls(leaf(cost, np.float32), tabled, pull_cost(setup.laws))

    def with_tables(self, setup: Setup) -> Self:
        return self if self.tabled is None else replace(self, tabled=self.tabled.with_tables(setup.laws))

    @property
    def has_tables(self) -> bool:
        return self.tabled is not None

    @property
    def draws_sums_at_once(self) -> bool:
        return self.tabled is not None

    def start(self, loop: Loop) -> State:
        trial, zero = loop.init(), jnp.int32(0)
        tabled = None if self.tabled is None else trial.sums.pulls
        endless = jnp.full(loop.bits.shape, jnp.inf, jnp.float32)
        return State(trial, zero, zero, tabled, endless, Spending.from_(trial.sums), jnp.array(False))

    def advance(self, loop: Loop, horizon_index: Array, state: State, fuel: Array) -> tuple[State, Array]:
        def more(state: State) -> Array:
            return (state.phase < len(loop.plan.shares)) & in_any_lane(loop, loop.is_going(state.trial))

        return while_fuelled(more, partial(self._phase, loop), state, fuel)

    def finish(self, loop: Loop, state: State) -> Runs:
        runs = loop.finish(state.trial)
        if self.tabled is None or state.tabled is None:
            return runs
        return runs._replace(pulls=runs.pulls + self.tabled.idle_pulls(loop, state.tabled))

    def _phase(self, loop: Loop, state: State, fuel: Array) -> tuple[State, Array]:
        """Go on with the phase, and end it if the fuel lasts."""
        mechanism, phase = cast(RationedMechanism, loop.mechanism), loop.plan.phase(state.phase)
        stats, _, task = loop.view(state.trial)
        active, ration = (
            mechanism.survivors(state.trial.state, stats, task),
            loop.plan.ration(phase.number, task.budget),
        )
        # If `end_phase` has kept other arms than a subclass's rations count, the loop is in another phase.
        is_astray = loop.is_going(state.trial) & (over_arms.count(active) != phase.live)
        state = state._replace(trial=state.trial._replace(status=jnp.where(is_astray, FAILED, state.trial.status)))
        if self.tabled is not None:
            state, fuel = _draw_pieces(loop, self.tabled, active, state, fuel)
        # With Bernoulli costs, the tables leave only a few paid pulls.
        go_on = self._paid_pull if self.tabled is not None and loop.environment.cost.random else self._attempt
        state, fuel = while_fuelled(
            lambda state: in_any_lane(loop, _is_due(loop, state.trial, active, ration)),
            partial(go_on, loop, active, ration),
            state,
            fuel,
        )
        trial, is_over = state.trial, fuel > 0
        stats, bits = loop.environment.stats(trial.sums), loop.bits.on(streams.STEP).at(phase.number)
        own = mechanism.end_phase(fresh_containers(trial.state), stats, bits, phase, loop.task(trial.clock))
        trial = trial._replace(state=tree_where(is_over & loop.is_going(trial), own, trial.state))
        state = state._replace(trial=trial, phase=state.phase + is_over, pieces=state.pieces * ~is_over)
        return state, fuel - _RANKING_COST * loop.top * len(active)

    def _paid_pull(self, loop: Loop, active: Array, ration: Array, state: State, fuel: Array) -> tuple[State, Array]:
        """Go on in the loop's order, up to the next pull that costs."""
        assert self.tabled is not None and state.tabled is not None
        trial, (stats, bits, _) = state.trial, loop.view(state.trial)
        arm = materialize(next_arm(stats, active, bits))
        own, tabled = materialize(take((trial.sums, state.tabled), arm))
        after = self.tabled.add_paid_pull(loop, own, arm)
        made = after, tabled + (after.pulls - own.pulls), trial.clock.tick(jnp.float32(1), 0), arm
        is_due = _is_due(loop, trial, active, ration)
        own, tabled, clock, last_arm = launch_apart(
            materialize(tree_where(is_due, made, (own, tabled, trial.clock, trial.last_arm)))
        )
        sums, tabled = put((trial.sums, state.tabled), arm, (own, tabled))
        trial = trial._replace(sums=sums, clock=clock, last_arm=last_arm)
        return state._replace(trial=trial, tabled=tabled), fuel - _ATTEMPT_COST * len(active)

    def _attempt(self, loop: Loop, active: Array, ration: Array, state: State, fuel: Array) -> tuple[State, Array]:
        """Raise the survivors to a level, or where that is too near the end, make the loop's next pull that costs."""
        trial, (stats, bits, _) = state.trial, loop.view(state.trial)
        is_due, room = _is_due(loop, trial, active, ration), loop.stopping.room(trial.clock)
        rise = jnp.minimum(state.longest_rise, _SHARE_OF_THE_REST * room / loop.plan.live[state.phase])
        least = least_spend(stats, active)
        is_single = materialize(least + rise <= least + _FEWEST_PULLS * _least_price(loop, stats, active))
        level, arm = materialize(jnp.minimum(ration, least + rise)), materialize(next_arm(stats, active, bits))
        amounts = jnp.where(is_single, _ANYTHING * (loop.environment.every_arm == arm), level - stats.cost_sum)
        amounts = materialize(jnp.where(active & is_due, amounts, 0))

        begun = tree_where(state.is_paused, state.paused, Spending.from_(trial.sums))
        spending, fuel = spend(loop, begun, amounts, self.pull_cost, fuel)

        paid, is_made = over_arms.sum(spending.paid.value), is_due & (fuel > 0)
        fits = is_single | (paid < room)
        clock = trial.clock.tick(paid)._replace(rounds=_rounds(spending.sums))
        made = trial._replace(sums=spending.sums, clock=clock, last_arm=arm)
        # An arm's first pulls may not have fitted, and then only those that were undone tell what it costs.
        price = _least_price(loop, loop.environment.stats(spending.sums), active)
        shorter = jnp.where(level - least > _FEWEST_PULLS * price, (level - least) / 2, 0)
        return state._replace(
            trial=tree_where(materialize(is_made & fits), made, trial),
            longest_rise=jnp.where(is_made & ~fits, shorter, state.longest_rise),
            paused=spending if self.may_pause else state.paused,
            is_paused=fuel <= 0,
        ), fuel - _ATTEMPT_COST * len(active)


def _draw_pieces(loop: Loop, tabled: TabledPhases, active: Array, state: State, fuel: Array) -> tuple[State, Array]:
    """As much of the phase as the tables hold."""

    def draw(state: State, fuel: Array) -> tuple[State, Array]:
        trial = state.trial
        assert state.tabled is not None
        sums, paid, cost = tabled.add_piece(loop, trial.sums, active, state.phase)
        pulls = state.tabled + (sums.pulls - trial.sums.pulls)
        trial = trial._replace(sums=sums, clock=trial.clock.tick(paid, 0))
        return state._replace(trial=trial, pieces=state.pieces + 1, tabled=pulls), fuel - cost

    return while_fuelled(lambda state: state.pieces < tabled.repeats[state.phase], draw, state, fuel)


def _is_due(loop: Loop, trial: TrialState, active: Array, ration: Array) -> Array:
    """[T]: whether the trial has more pulls to make in this phase."""
    return loop.is_going(trial) & (least_spend(loop.environment.stats(trial.sums), active) < ration)


def _least_price(loop: Loop, stats: Stats, active: Array) -> Array:
    """[T]: about what the cheapest survivor pays for a pull that is not free, or 0 if that is not yet known."""
    if jnp.issubdtype(loop.environment.cost.dtype, jnp.integer):
        return jnp.float32(1)
    return over_arms.min(jnp.where(active, stats.cost_mean, jnp.inf))


def _rounds(sums: SufficientStats) -> Array:
    """[T]: the pulls of all the arms, or the limit if they are more."""
    return jnp.minimum(over_arms.sum(sums.pulls), ROUND_LIMIT).astype(jnp.int32)
