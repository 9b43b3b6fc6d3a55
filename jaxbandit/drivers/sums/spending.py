"""Many pulls of one arm in each trial, for as long as the money lasts. Each trial has its own clock and its own count.

Pulls that are drawn one by one can be looked at first, and made only if they fit. A sum that is drawn at once cannot,
since drawing again would favour the cheap sums. So that is done only for as many pulls as are sure to fit.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import NamedTuple, Self, cast

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.drivers.base import Setup, while_fuelled
from jaxbandit.drivers.sums.base import ManyPulls, Targets
from jaxbandit.drivers.sums.growing import GrowingRuns
from jaxbandit.kernels.compensated import Compensated
from jaxbandit.kernels.forms import fixed_loop, is_gpu_form, launch_apart
from jaxbandit.kernels.lanes import STRIDE, gather, materialize, tree_where
from jaxbandit.problems.laws import Laws
from jaxbandit.pytree import leaf, pytree, static
from jaxbandit.scan.environment import SufficientStats
from jaxbandit.scan.loop import Loop
from jaxbandit.scan.stopping import Budget, Clock

# A sum of values from 0 to 1 with the mean m exceeds (√m + x)² with a chance below exp(−2x²). At this x that is
# 2^-33, which is what the sampling tables leave out.
_MARGIN = math.sqrt(33 * math.log(2) / 2)
_LONGEST = 2**30


class Run(NamedTuple):
    """Pulls of one arm that are under way. Every leaf is [T]."""

    sums: SufficientStats  # of that arm
    clock: Clock
    left: Array  # the pulls that are still wanted
    is_held: Array  # whether the budget is too near for the next of them to be made as if there were none


class CostBounds(NamedTuple):
    """What bounds the sum of many random costs, in scaled units."""

    mean: Array  # [rows]
    largest: Array  # [rows]
    pulls_for_money: Array
    """A sum has at most this many pulls for each unit spent so far, so that the budget bounds the tables' size."""


@pytree
class Spending:
    runs: GrowingRuns
    bounds: CostBounds | None  # if costs are random, and some sums are drawn at once
    strides: int | None = static()  # in the GPU's form, how many each call of `add` makes

    @staticmethod
    def plan(setup: Setup, per_doubling: int) -> tuple[Spending, int, float]:
        """For runs of about 1/`per_doubling` of the pulls so far. Also returns their number and their cost."""
        usual, count, cost = GrowingRuns.plan(setup, per_doubling, int(setup.expected_rounds) + 1, is_aligned=False)
        law, budget = setup.laws.cost, float(cast(Budget, setup.stoppings[-1]).budget.value)
        # Luck can buy a trial more pulls than its money does on average.
        pulls_for_money = (1 + law.is_random) * law.scale / max(law.mean.min(), 1e-30)
        most = int(min(1.001 * budget * pulls_for_money + 1, 2**31 - 1))
        runs, bounds = GrowingRuns.plan(setup, per_doubling, most, is_aligned=False)[0], None
        if runs.long is not None and law.is_random:
            fields = law.mean / law.scale, law.largest / law.scale, pulls_for_money / per_doubling
            bounds = CostBounds(*(leaf(field, np.float32) for field in fields))
        return Spending(runs, bounds, usual.short.strides), count, cost

    @property
    def has_tables(self) -> bool:
        return self.runs.has_tables

    def with_tables(self, laws: Laws) -> Self:
        return replace(self, runs=self.runs.with_tables(laws))

    def add(self, loop: Loop, run: Run, arm: Array, is_ending: Array, fuel: Array) -> tuple[Run, Array]:
        """Go on with the runs, as far as the fuel allows. In the GPU's form, the caller must come again.

        Unless the trials are `is_ending`, each is held as soon as the budget would make a difference to it, so that a
        larger budget can go on from there. If they are, each goes on until it has spent the budget, as in the loop.
        """
        at_once = self._pulls_at_once(loop, arm, is_ending)

        def is_short(run: Run) -> Array:
            return _is_wanted(loop, run) & (at_once(run)[0] == 0)

        def stride(run: Run, fuel: Array) -> tuple[Run, Array]:
            return _add_stride(loop, run, arm, is_short(run), is_ending), fuel - STRIDE * self.runs.short.pull_cost

        def is_long(run: Run) -> Array:
            return _is_wanted(loop, run) & (at_once(run)[0] > 0)

        def sum_at_once(run: Run, fuel: Array) -> tuple[Run, Array]:
            assert self.runs.long is not None
            (count, fits), is_wanted = at_once(run), _is_wanted(loop, run)
            run = run._replace(is_held=run.is_held | is_wanted & ~fits)
            return _add_sum(self.runs.long, loop, run, arm, materialize(count * (is_wanted & fits)), fuel)

        if self.runs.long is not None:
            run, fuel = _while_any(loop, is_long, sum_at_once, run, fuel, 1)
        return _while_any(loop, is_short, stride, run, fuel, self.strides)

    def _pulls_at_once(self, loop: Loop, arm: Array, is_ending: Array) -> Callable[[Run], tuple[Array, Array]]:
        """A function that gives how many of a run's pulls are to be drawn at once, or 0; and whether they fit."""
        if self.runs.long is None:
            return lambda run: (jnp.int32(0), jnp.bool_(True))
        row = loop.environment.row(arm)
        bounds = self.bounds and materialize((gather(self.bounds.mean, row), gather(self.bounds.largest, row)))

        def count_of(run: Run) -> tuple[Array, Array]:
            room, wanted = jnp.maximum(loop.stopping.room(run.clock), 0), run.left
            if self.bounds is None:
                fitting = room / _known_cost(loop, run.sums)
            else:
                assert bounds and run.clock.spent is not None
                wanted = jnp.minimum(wanted, _whole(run.clock.spent.value * self.bounds.pulls_for_money))
                fitting = sure_to_fit(room, *bounds)
            count = jnp.where(is_ending, jnp.minimum(wanted, _whole(fitting)), wanted)
            count = jnp.where(count >= self.runs.least_long, count, 0)
            return count, count <= _whole(fitting)

        return count_of


def sure_to_fit(room: Array, mean: Array, largest: Array) -> Array:
    """How many pulls cost less than `room`: certainly, or but for a chance that no sampling table can show."""
    certain = room / largest
    return jnp.maximum(certain, jnp.maximum(jnp.sqrt(certain) - _MARGIN, 0) ** 2 * (largest / mean))


def _known_cost(loop: Loop, sums: SufficientStats) -> Array:
    return loop.environment.cost.mean(sums.cost, sums.pulls)


def _whole(pulls: Array) -> Array:
    return jnp.minimum(pulls, _LONGEST).astype(jnp.int32)


def _is_wanted(loop: Loop, run: Run) -> Array:
    return (run.left > 0) & ~run.is_held & cast(Budget, loop.stopping).lasts(run.clock)


def _while_any(
    loop: Loop,
    is_due: Callable[[Run], Array],
    piece: Callable[[Run, Array], tuple[Run, Array]],
    run: Run,
    fuel: Array,
    passes: int | None,
) -> tuple[Run, Array]:
    """Add pieces while any trial is due one. A GPU makes a fixed number of `passes`, which need no wait."""
    if is_gpu_form():
        assert passes is not None
        return fixed_loop(passes, lambda _, carry: piece(*carry), (run, fuel))
    return while_fuelled(lambda run: loop.most_over_sweep(is_due(run).any().astype(jnp.int32)) > 0, piece, run, fuel)


def _add_stride(loop: Loop, run: Run, arm: Array, is_due: Array, is_ending: Array) -> Run:
    """Up to a stride of the loop's own pulls if they all fit. If not, an ending trial makes the first of them."""
    environment, sums = loop.environment, run.sums
    # Counts do not round, so their pulls may end where the arm's stride does, which takes one hash and not two.
    skipped = (sums.pulls - 1) % STRIDE if environment.is_binary else 0
    count = materialize(jnp.minimum(run.left, STRIDE - skipped) * is_due)
    samples = environment.draw(sums._replace(pulls=sums.pulls - skipped), loop.bits, arm, STRIDE, environment.is_binary)

    def marks(count: Array) -> list[Array]:
        return [(place >= skipped) & (place < skipped + count) for place in range(STRIDE)]

    def cost_of(count: Array) -> Array:
        if not environment.cost.random:
            return _known_cost(loop, sums) * count
        costs = (jnp.where(mark, cost, 0) for mark, (_, cost) in zip(marks(count), samples, strict=True))
        return reduce(jnp.add, costs).astype(jnp.float32)

    fits = materialize((count == 0) | (cost_of(count) < loop.stopping.room(run.clock)))
    made = launch_apart(materialize(jnp.where(fits, count, is_ending.astype(jnp.int32))))
    added = loop.add_marked(sums, samples, marks(made)), run.clock.tick(materialize(cost_of(made)), made)
    sums, clock = tree_where(made > 0, added, (sums, run.clock))
    return Run(sums, clock, run.left - made, run.is_held | ~fits & ~is_ending)


def _add_sum(way: ManyPulls, loop: Loop, run: Run, arm: Array, count: Array, fuel: Array) -> tuple[Run, Array]:
    sums, made, cost = way.add_piece(loop, run.sums, Targets(arm), jnp.int32(0), count, fuel)
    if not loop.environment.cost.random:
        spend = _known_cost(loop, sums) * made
    elif isinstance(sums.cost, Compensated) and isinstance(run.sums.cost, Compensated):
        spend = (sums.cost.value - run.sums.cost.value) - (sums.cost.excess - run.sums.cost.excess)
    else:
        spend = (cast(Array, sums.cost) - cast(Array, run.sums.cost)).astype(jnp.float32)
    sums, clock = tree_where(made > 0, (sums, run.clock.tick(spend, made)), (run.sums, run.clock))
    return Run(sums, clock, run.left - made, run.is_held), fuel - cost
