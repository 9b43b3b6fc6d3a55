"""How noisy an arm's ratio is, guarded against samples that are too few to have shown it.

A sample variance is too small just when an arm has missed its rare, large values, which is also when its mean is most
wrong. So each arm is given one more pull that is as far out as the arms' samples suggest that a pull can be.
"""

import jax.numpy as jnp
from jax import Array

from jaxbandit.kernels import over_arms
from jaxbandit.kernels.lanes import materialize
from jaxbandit.mechanisms.stats import Stats

# A quotient with this in place of 0 stays finite in float32.
_TINY = 1e-30
# The extra pull of a reward that may be negative lies this many of the widest arm's standard deviations out.
_FAR = 2


def dispersion(stats: Stats) -> tuple[Array, Array]:
    """For rewards that are never negative: the size u of a reward, and a cost sum C that is above 0.

    The reward sum is about as noisy as u times a Poisson count, so its log ratio has the variance u/sum. The extra
    pull pays the largest typical reward of any arm. It costs the largest typical multiple of an arm's mean cost.
    """
    n, reward, cost = jnp.maximum(stats.pulls, 1), stats.reward_sum, stats.cost_sum
    relative = stats.relative_var / n
    if stats.cost_is_random:
        multiple = over_arms.max(_typical(stats.cost_mean, stats.cost_var) / jnp.maximum(stats.cost_mean, _TINY))
        extra = _unless_equal(multiple * stats.cost_mean, stats.cost_var)
        cost = jnp.where(cost > 0, cost, extra)
        relative += (extra / cost) ** 2
    if not stats.reward_is_random:
        return materialize((reward * relative, cost))
    extra = _unless_equal(over_arms.max(_typical(stats.reward_mean, stats.reward_var)), stats.reward_var)
    return materialize(((reward * reward * relative + extra * extra) / (reward + extra), cost))


def precision(stats: Stats) -> Array:
    """[K, T]: in proportion to 1 over the variance of each arm's sample ratio, were the arms' ratios all equal."""
    if stats.reward_is_signed:
        return stats.pulls / jnp.maximum(guarded_var(stats), _TINY)
    size, cost = dispersion(stats)
    return cost / jnp.maximum(size, _TINY)


def guarded_var(stats: Stats) -> Array:
    """For rewards that may be negative: `Stats.ratio_var` with the extra pull."""
    cost = jnp.maximum(stats.cost_mean, _TINY)
    extra = jnp.zeros_like(cost)
    if stats.reward_is_random:
        extra += _unless_equal(_FAR * jnp.sqrt(over_arms.max(stats.reward_var)), stats.reward_var) ** 2
    if stats.cost_is_random:
        multiple = over_arms.max(_typical(stats.cost_mean, stats.cost_var) / cost)
        extra += (stats.reward_mean / cost * _unless_equal(multiple * cost, stats.cost_var)) ** 2
    return stats.ratio_var + extra / cost / cost / jnp.maximum(stats.pulls, 1)


def _typical(mean: Array, variance: Array) -> Array:
    """The mean of the values, each weighted by its own size. Where most are 0, it is the size of the others."""
    return mean + variance / jnp.maximum(mean, _TINY)


def _unless_equal(extra: Array, variance: Array) -> Array:
    """Equal samples say nothing of how far the next may lie, so it may be as large as the law's scale."""
    return jnp.where(variance > 0, extra, jnp.maximum(extra, 1))
