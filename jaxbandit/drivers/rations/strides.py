"""Pulling arms until each has spent a sum of money, with the loop's own samples, a stride at a time."""

from functools import reduce
from itertools import accumulate
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxbandit.drivers.base import while_fuelled
from jaxbandit.kernels import choose, over_arms
from jaxbandit.kernels.compensated import Compensated
from jaxbandit.kernels.forms import is_gpu_form, launch_apart
from jaxbandit.kernels.lanes import STRIDE, materialize, put, take, tree_where
from jaxbandit.scan.environment import SufficientStats
from jaxbandit.scan.loop import Loop
from jaxbandit.scan.stopping import ROUND_LIMIT

TURN_COST = 40
"""The cost of finding an arm's sums and putting them back."""

# A GPU makes this many strides for each wait. Late in a trial most attempts need only one or two.
_PASSES = 4


class Spending(NamedTuple):
    """Every leaf is [K, T], or [T] for one arm of each trial."""

    sums: SufficientStats
    paid: Compensated  # since the spending began

    @staticmethod
    def from_(sums: SufficientStats) -> Spending:
        return Spending(sums, Compensated.zeros(sums.pulls.shape))


def spend(loop: Loop, spending: Spending, amounts: Array, pull_cost: int, fuel: Array) -> tuple[Spending, Array]:
    """Pull each arm until it has paid at least its amount [K, T]. That is done if any fuel is left."""

    def strides(own: Spending, arm: Array, amount: Array, fuel: Array, passes: int = 1) -> tuple[Spending, Array]:
        cost = STRIDE * pull_cost * (amount.size // loop.bits.shape[0])
        return while_fuelled(
            lambda own: in_any_lane(loop, _is_short(own, amount)),
            lambda own, fuel: (_stride(loop, own, arm, amount), fuel - cost),
            own,
            fuel,
            passes,
        )

    if is_gpu_form():
        return strides(spending, loop.environment.every_arm, amounts, fuel, _PASSES)

    # A turn lasts until every trial is done with it, so the trials take their cheap arms at the same time.
    # The order changes no trial, so the first trial's estimates will do.
    cheapest_first = jnp.argsort(loop.environment.stats(spending.sums).cost_mean[:, 0]).astype(jnp.int32)
    is_short = materialize(_is_short(spending, amounts)[cheapest_first])
    packed, waiting = choose.pack(is_short), over_arms.count(is_short)

    def take_turn(carry: tuple[Spending, Array], fuel: Array) -> tuple[tuple[Spending, Array], Array]:
        spending, turn = carry
        # A trial that has no arm left takes any, which has then paid its amount.
        arm = materialize(cheapest_first[materialize(jnp.where(turn < waiting, choose.nth(packed, turn), 0))])
        own, amount = materialize(take((spending, amounts), arm))
        own, fuel = strides(own, arm, amount, fuel)
        return (put(spending, arm, own), turn + 1), fuel - TURN_COST

    turns = loop.most_over_sweep(waiting.max())
    (spending, _), fuel = while_fuelled(lambda carry: carry[1] < turns, take_turn, (spending, jnp.int32(0)), fuel)
    return spending, fuel


def in_any_lane(loop: Loop, mask: Array) -> Array:
    return loop.most_over_sweep(mask.astype(jnp.int32).max()) > 0


def _is_short(own: Spending, amount: Array) -> Array:
    # An arm that hardly ever costs anything must not overflow its count.
    return (own.paid.value < amount) & (own.sums.pulls < ROUND_LIMIT)


def _stride(loop: Loop, own: Spending, arm: Array, amount: Array) -> Spending:
    """The rest of the arm's stride, or as much of it as it takes to pay the amount."""
    sums, environment = own.sums, loop.environment
    skipped = (sums.pulls - 1) % STRIDE
    samples = environment.draw(sums._replace(pulls=sums.pulls - skipped), loop.bits, arm, STRIDE, aligned=True)
    costs = [jnp.where(place >= skipped, cost, 0) for place, (_, cost) in enumerate(samples[:-1])]
    owed, is_short = amount - own.paid.value, _is_short(own, amount)
    end = 1 + reduce(jnp.add, (jnp.int32(before < owed) for before in accumulate(costs)))
    count = launch_apart(materialize(jnp.where(is_short, end - skipped, 0)))
    made = (jnp.where((at >= skipped) & (at < skipped + count), cost, 0) for at, (_, cost) in enumerate(samples))
    paid = own.paid.add(materialize(reduce(jnp.add, made)).astype(jnp.float32))
    # Even adding nothing can move the last bit of a compensated sum.
    return Spending(loop.add_some(sums, samples, skipped, count), tree_where(count > 0, paid, own.paid))
