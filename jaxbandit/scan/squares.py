"""The sums behind the variances: the centred squares of an arm's rewards and costs, and their product."""

from operator import mul

import jax.numpy as jnp
from jax import Array

from jaxbandit.kernels.compensated import Compensated
from jaxbandit.kernels.lanes import materialize

Squares = tuple[Compensated, ...]
"""Of the reward, the cost, and their product."""

# A standard deviation below this share of the mean is a few float32 steps.
_ROUNDING = 2.0**-21


def add_repeats(squares: Squares, pulls: Array, reward: Array, cost: Array, times: Array | int) -> Squares:
    """Welford's update, for `times` equal samples whose `reward` and `cost` are measured from the means so far."""
    weight = pulls * times / jnp.maximum(pulls + times, 1)
    terms = reward * reward, cost * cost, reward * cost
    return tuple(total.add(term * weight) for total, term in zip(squares, terms, strict=True))


def add_several(squares: Squares, pulls: Array, rewards: list[Array], costs: list[Array]) -> Squares:
    """The same for several different samples, with one update of each sum. `pulls` counts them too."""
    pairs = (rewards, rewards), (costs, costs), (rewards, costs)
    terms = [sum(map(mul, a, b, strict=True)) - sum(a) * sum(b) / pulls for a, b in pairs]
    return tuple(total.add(term) for total, term in zip(squares, materialize(terms), strict=True))


def without_rounding(squares: Squares, pulls: Array, reward_sum: Array, cost_sum: Array) -> tuple[Array, ...]:
    """Equal samples differ from their rounded mean, and that must not pass for a variance."""
    of_reward, of_cost, of_both = (total.value for total in squares)
    reward_varies = of_reward * pulls > (_ROUNDING * reward_sum) ** 2
    cost_varies = of_cost * pulls > (_ROUNDING * cost_sum) ** 2
    return (
        jnp.where(reward_varies, of_reward, 0),
        jnp.where(cost_varies, of_cost, 0),
        jnp.where(reward_varies & cost_varies, of_both, 0),
    )


def from_counts(pulls: Array, paid: Array, charged: Array, both: Array) -> tuple[Array, ...]:
    """For values of 0 and 1, from how many pulls paid, charged, and did both."""
    per_pull = 1 / jnp.maximum(pulls, 1)
    return (
        paid * (pulls - paid) * per_pull,
        charged * (pulls - charged) * per_pull,
        (both * pulls - paid * charged) * per_pull,
    )
