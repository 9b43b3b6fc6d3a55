"""The driver for mechanisms that take turns under a budget, and may then stay with one arm.

Whole sweeps, and strides of that arm, need no decision. They are made many pulls at a time for as long as they are
certain to leave the trial going, and plain steps make only the pulls near a limit.
"""

from collections.abc import Callable
from functools import reduce
from itertools import accumulate
from typing import NamedTuple, cast

import jax.numpy as jnp
from jax import Array

from jaxbandit.drivers.base import Setup, mean_over_sweep, pull_cost, while_fuelled
from jaxbandit.drivers.scan import Scan
from jaxbandit.kernels import choose, over_arms
from jaxbandit.kernels.forms import is_gpu_form
from jaxbandit.kernels.lanes import STRIDE, materialize, put, take, tree_where
from jaxbandit.mechanisms.structure import declares
from jaxbandit.mechanisms.turn_taking import TurnTakingMechanism
from jaxbandit.pytree import pytree
from jaxbandit.scan.environment import SufficientStats
from jaxbandit.scan.loop import Loop, TrialState
from jaxbandit.scan.runs import Runs
from jaxbandit.scan.stopping import Clock

Wanted = Callable[[Clock], Array]
Pulls = Callable[[SufficientStats, Clock], tuple[SufficientStats, Clock, Array]]
"""Makes some pulls, and returns the sums, the clock, and what they cost."""

# The fuel that a pull in bulk burns, between the costs of the cheapest law and the dearest.
_PULL_COST = 2
# The cost of a plain step that compares no arms, as when a mechanism never settles.
_TURN_COST = 20
# On a GPU a loop makes this many passes for each wait. Single sweeps seldom need more, and a pass is dear to waste.
_PASSES = STRIDE


class State(NamedTuple):
    swept: TrialState  # after the last whole stride of sweeps, from which a later horizon goes on
    trial: TrialState
    is_past_sweeps: Array  # until then, `trial` means nothing


@pytree
class Turns(Scan):
    @staticmethod
    def trial_cost(setup: Setup, step_cost: float) -> float:
        is_blind, costs = declares(setup.mechanism, "is_blind"), setup.laws.cost.mean
        last_sweep = setup.arms * (_TURN_COST if is_blind else step_cost)
        # The bound on the rounds is for the cheapest arm alone, which a mechanism that never settles does not reach.
        rounds = setup.expected_rounds * (costs.min() / costs.mean() if is_blind else 1)
        return pull_cost(setup.laws) * rounds + last_sweep * len(setup.rounds)

    def start(self, loop: Loop) -> State:
        trial = loop.init()
        return State(trial, trial, jnp.array(False))

    def advance(self, loop: Loop, horizon_index: Array, state: State, fuel: Array) -> tuple[State, Array]:
        task = loop.task(state.swept.clock)
        reserve = task.budget - cast(TurnTakingMechanism, loop.mechanism).sweeps_until(task)
        swept = opening_sweep(loop, state.swept, jnp.array(True), reserve)
        swept, fuel = whole_sweeps(loop, swept, STRIDE, lambda clock: clock.rounds > 0, reserve, fuel)
        # Fewer than a stride of single sweeps are left, which is too little to pause in.
        arrives = ~state.is_past_sweeps & (fuel > 0)
        if _costs_are_counts(loop) and not is_gpu_form():
            near_end = _part_of_a_stride(loop, swept, reserve)
        else:
            near_end, _ = whole_sweeps(loop, swept, 1, lambda _: arrives, reserve, jnp.float32(jnp.inf))
        trial, fuel = super().advance(loop, horizon_index, tree_where(arrives, near_end, state.trial), fuel)
        return State(swept, trial, state.is_past_sweeps | arrives), fuel

    def step(self, loop: Loop, trial: TrialState, fuel: Array) -> tuple[TrialState, Array]:
        trial = self.in_a_block(lambda trial: loop.step(trial)[0], trial)
        if (settled := cast(TurnTakingMechanism, loop.mechanism).settled(trial.state)) is None:
            return trial, fuel - _TURN_COST * self.block
        fuel -= self.step_cost
        # Wait until all have settled, or each latecomer would make the whole tile go through the strides.
        going = loop.is_going(trial)
        is_ready = going & (mean_over_sweep(loop, going & (settled == choose.NO_ARM)) == 0)
        return _stay(loop, trial, jnp.maximum(settled, 0), is_ready, fuel)

    def finish(self, loop: Loop, state: State) -> Runs:
        return loop.finish(state.trial)

    def rewind(self, loop: Loop, state: State) -> State:
        return state._replace(is_past_sweeps=jnp.array(False))


def opening_sweep(loop: Loop, trial: TrialState, wanted: Array, reserve: Array | float = 0.0) -> TrialState:
    """Pull every arm once, in the trials that have not begun and where that is `wanted`."""
    return whole_sweeps(loop, trial, 1, lambda clock: wanted & (clock.rounds == 0), reserve, jnp.float32(jnp.inf))[0]


def whole_sweeps(
    loop: Loop, trial: TrialState, count: int, wanted: Wanted, reserve: Array | float, fuel: Array
) -> tuple[TrialState, Array]:
    """Pull every arm `count` times, again and again."""
    environment = loop.environment

    def pulls(sums: SufficientStats, clock: Clock) -> tuple[SufficientStats, Clock, Array]:
        samples = environment.draw(sums, loop.bits, environment.every_arm, count, aligned=count == STRIDE)
        spend = over_arms.sum(reduce(jnp.add, (cost for _, cost in samples)))
        return loop.add_all(sums, samples), clock.tick(spend, count * environment.arms), spend

    sums, clock, fuel = _repeat(loop, pulls, count * environment.arms, wanted, reserve, trial.sums, trial.clock, fuel)
    return trial._replace(sums=sums, clock=clock), fuel


def _part_of_a_stride(loop: Loop, trial: TrialState, reserve: Array) -> TrialState:
    """As many sweeps of the next stride as fit. Counts do not round, so these may come from one draw."""
    environment, sums, clock = loop.environment, trial.sums, trial.clock
    samples = environment.draw(sums, loop.bits, environment.every_arm, STRIDE, aligned=True)[:-1]
    spends = over_arms.sum(jnp.stack([cost for _, cost in samples], 1))
    made, spent = jnp.int32(0), jnp.float32(0)
    for sweeps, spend in enumerate(accumulate(spends), 1):
        fits = (clock.rounds > 0) & _fits(loop, clock, spend, clock.rounds + sweeps * environment.arms, reserve)
        made, spent = made + fits, jnp.where(fits, spend, spent)
    made, spent = materialize((made, spent))
    for place, sample in enumerate(samples):
        sums = loop.add(sums, *sample, place < made)
    return trial._replace(sums=sums, clock=clock.tick(spent, made * environment.arms))


def _stay(loop: Loop, trial: TrialState, arm: Array, wanted: Array, fuel: Array) -> tuple[TrialState, Array]:
    """Pull one arm, a stride at a time."""

    def pulls(own: SufficientStats, clock: Clock) -> tuple[SufficientStats, Clock, Array]:
        # When these pulls begin depends on the other trials, so they must round as single ones do.
        samples = loop.environment.draw(own, loop.bits, arm, STRIDE)
        for reward, cost in samples:
            own, clock = loop.add(own, reward, cost), clock.tick(cost)
        return own, clock, reduce(jnp.add, (cost for _, cost in samples))

    def counted(own: SufficientStats, clock: Clock) -> tuple[SufficientStats, Clock, Array]:
        # Counts do not round, so these pulls may end where the arm's stride does, which takes one hash and not two.
        made, spend = (own.pulls - 1) % STRIDE, jnp.int32(0)
        samples = loop.environment.draw(own._replace(pulls=own.pulls - made), loop.bits, arm, STRIDE, aligned=True)
        for place, (reward, cost) in enumerate(samples):
            own, spend = loop.add(own, reward, cost, place >= made), spend + cost * (place >= made)
        spend = materialize(spend.astype(jnp.float32))
        return own, clock.tick(spend, STRIDE - made), spend

    stride = counted if _costs_are_counts(loop) else pulls
    own, clock, fuel = _repeat(loop, stride, STRIDE, lambda _: wanted, 0.0, take(trial.sums, arm), trial.clock, fuel)
    return trial._replace(sums=put(trial.sums, arm, own), clock=clock), fuel


def _repeat(
    loop: Loop,
    pulls: Pulls,
    count: int,
    wanted: Wanted,
    reserve: Array | float,
    sums: SufficientStats,
    clock: Clock,
    fuel: Array,
) -> tuple[SufficientStats, Clock, Array]:
    """Make `count` pulls at a time, in the trials where they are `wanted` and leave more than `reserve` to spend."""

    def once(
        carry: tuple[SufficientStats, Clock, Array], fuel: Array
    ) -> tuple[tuple[SufficientStats, Clock, Array], Array]:
        sums, clock, _ = carry
        ahead, later, spend = pulls(sums, clock)
        fits = materialize(wanted(clock) & _fits(loop, clock, spend, later.rounds, reserve))
        sums, clock = tree_where(fits, (materialize(ahead), later), (sums, clock))
        more = mean_over_sweep(loop, fits & wanted(clock)) > 0
        # The pass that finds nothing to do is free, or a call with little fuel might never get past it.
        return (sums, clock, more), fuel - more * jnp.float32(_PULL_COST * count)

    more = mean_over_sweep(loop, jnp.broadcast_to(wanted(clock), loop.bits.shape)) > 0
    block = _PASSES if is_gpu_form() else 1
    (sums, clock, _), fuel = while_fuelled(lambda carry: carry[2], once, (sums, clock, more), fuel, block)
    return sums, clock, fuel


def _fits(loop: Loop, clock: Clock, spend: Array, rounds: Array, reserve: Array | float) -> Array:
    """Whether pulls that cost `spend`, and end after so many `rounds`, leave more than `reserve` to spend."""
    return (spend < loop.stopping.room(clock) - reserve * (1 + 2**-18)) & (rounds < loop.stopping.rounds)


def _costs_are_counts(loop: Loop) -> bool:
    return loop.environment.is_binary and loop.environment.cost.random
