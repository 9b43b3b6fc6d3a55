"""Many pulls of one arm in each trial, for as long as the money lasts. Each trial has its own clock and its own count.

Pulls that are drawn one by one can be looked at first, and made only if they fit. A sum that is drawn at once cannot,
since drawing again would favour the cheap sums. So that is done only for as many pulls as are sure to fit.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Self, cast

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.drivers.base import Setup, while_fuelled
from jaxbandit.drivers.sums.base import Targets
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

FREE, HELD = STRIDE**3, 0


class Run(NamedTuple):
    """Pulls of one arm that are under way. Every leaf is [T]."""

    sums: SufficientStats  # of that arm
    clock: Clock
    left: Array  # the pulls that are still wanted
    spent_before: Array  # the money that the trial had spent when the run began
    most: Array
    """How many of them are looked at together: `FREE` at first, and fewer as the money runs out; or `HELD`."""


class CostBounds(NamedTuple):
    """What bounds the sum of many random costs, in scaled units."""

    mean: Array  # [rows]
    largest: Array  # [rows]
    pulls_for_money: Array
    """A sum has at most this many pulls for each unit spent before it, so that the budget bounds the tables' size."""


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
        pulls_for_money = law.scale / max(law.mean.min(), 1e-30)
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
        row = loop.environment.row(arm)
        bounds = self.bounds and self.bounds._replace(
            mean=materialize(gather(self.bounds.mean, row)), largest=materialize(gather(self.bounds.largest, row))
        )

        def is_long(run: Run) -> Array:
            return self._pulls_at_once(loop, run, bounds, is_ending)[0] > 0

        def at_once(run: Run, fuel: Array) -> tuple[Run, Array]:
            assert self.runs.long is not None
            count, fits = materialize(self._pulls_at_once(loop, run, bounds, is_ending))
            sums, made, cost = self.runs.long.add_piece(loop, run.sums, Targets(arm), jnp.int32(0), count * fits, fuel)
            run = _after(run, sums, _spend(loop, run.sums, sums), made > 0)
            return run._replace(most=jnp.where(fits, run.most, HELD)), fuel - cost

        def is_short(run: Run) -> Array:
            return _is_wanted(loop, run) if self.runs.long is None else _is_wanted(loop, run) & ~is_long(run)

        def one_by_one(run: Run, fuel: Array) -> tuple[Run, Array]:
            run, strides = self._add_pulls(loop, run, arm, is_short(run), is_ending)
            return run, fuel - strides * jnp.float32(STRIDE * self.runs.short.pull_cost)

        if self.runs.long is not None:
            run, fuel = _while_any(loop, is_long, at_once, run, fuel)
        return _while_any(loop, is_short, one_by_one, run, fuel)

    def _pulls_at_once(self, loop: Loop, run: Run, bounds: CostBounds | None, is_ending: Array) -> tuple[Array, Array]:
        """How many of a run's pulls are to be drawn at once, or 0; and whether they are sure to fit."""
        room, wanted = jnp.maximum(loop.stopping.room(run.clock), 0), run.left * _is_wanted(loop, run)
        if bounds is None:
            fitting = _whole(room / _known_cost(loop, run.sums))
        else:
            wanted = jnp.minimum(wanted, _whole(run.spent_before * bounds.pulls_for_money))
            fitting = _whole(sure_to_fit(room, bounds.mean, bounds.largest))
        count = jnp.where(is_ending, jnp.minimum(wanted, fitting), wanted)
        # This only falls during a run, so pulls that have been looked at one by one are never drawn afresh.
        count = jnp.where(count >= self.runs.least_long, count, 0)
        return count, count <= fitting

    def _add_pulls(self, loop: Loop, run: Run, arm: Array, is_due: Array, is_ending: Array) -> tuple[Run, Array]:
        """Some of the loop's own pulls, if they all fit. Also returns how many strides that took."""
        environment = loop.environment

        def skipped(sums: SufficientStats) -> Array | int:
            """Counts do not round, so their strides may be the arm's own, which take one hash and not two."""
            return sums.pulls - 1 & STRIDE - 1 if environment.is_binary else 0

        def stride(_: Array, sums: SufficientStats) -> SufficientStats:
            before = sums._replace(pulls=sums.pulls - (first := skipped(sums)))
            samples = environment.draw(before, loop.bits, arm, STRIDE, aligned=environment.is_binary)
            return loop.add_some(sums, samples, first, jnp.minimum(end - sums.pulls, STRIDE - first))

        most = run.most if self.strides is None else jnp.minimum(run.most, STRIDE * self.strides)
        count = materialize(jnp.minimum(run.left, jnp.maximum(most - skipped(run.sums), 1)) * is_due)
        end = launch_apart(run.sums.pulls + count)
        if self.strides is None:
            strides = loop.most_over_sweep((skipped(run.sums) + count + STRIDE - 1).max() // STRIDE)
            sums = lax.fori_loop(jnp.int32(0), strides, stride, run.sums)
        else:
            strides, sums = jnp.int32(self.strides), fixed_loop(self.strides, stride, run.sums)
        spend = materialize(_spend(loop, run.sums, sums))
        # A single pull is made whatever it costs, as in the loop.
        fits = materialize((count == 0) | (spend < loop.stopping.room(run.clock)) | is_ending & (count == 1))
        fewer = jnp.where(is_ending, run.most // STRIDE, HELD)
        return _after(run, sums, spend, fits & (count > 0))._replace(most=jnp.where(fits, run.most, fewer)), strides


def sure_to_fit(room: Array, mean: Array, largest: Array) -> Array:
    """How many pulls cost less than `room`: certainly, or but for a chance that no sampling table can show."""
    certain = room / largest
    return jnp.maximum(certain, jnp.maximum(jnp.sqrt(certain) - _MARGIN, 0) ** 2 * (largest / mean))


def _known_cost(loop: Loop, sums: SufficientStats) -> Array:
    return loop.environment.cost.mean(sums.cost, sums.pulls)


def _whole(pulls: Array) -> Array:
    return jnp.minimum(pulls, _LONGEST).astype(jnp.int32)


def _is_wanted(loop: Loop, run: Run) -> Array:
    return (run.left > 0) & (run.most != HELD) & cast(Budget, loop.stopping).lasts(run.clock)


def _spend(loop: Loop, before: SufficientStats, after: SufficientStats) -> Array:
    """What the pulls between two states of an arm cost. The difference of two rounded totals would be too rough."""
    if not loop.environment.cost.random:
        return _known_cost(loop, before) * (after.pulls - before.pulls)
    if isinstance(before.cost, Compensated) and isinstance(after.cost, Compensated):
        return (after.cost.value - before.cost.value) - (after.cost.excess - before.cost.excess)
    return (cast(Array, after.cost) - cast(Array, before.cost)).astype(jnp.float32)


def _after(run: Run, sums: SufficientStats, spend: Array, is_made: Array) -> Run:
    """The run with these later sums, in the trials where their pulls are made."""
    made = sums.pulls - run.sums.pulls
    return tree_where(is_made, run._replace(sums=sums, clock=run.clock.tick(spend, made), left=run.left - made), run)


def _while_any(
    loop: Loop, is_due: Callable[[Run], Array], piece: Callable[[Run, Array], tuple[Run, Array]], run: Run, fuel: Array
) -> tuple[Run, Array]:
    """Add pieces while any trial is due one. A GPU adds just one, since it would wait for the host to learn that."""
    if is_gpu_form():
        return piece(run, fuel)
    return while_fuelled(lambda run: loop.most_over_sweep(is_due(run).astype(jnp.int32).max()) > 0, piece, run, fuel)
