"""The recommended mechanism for finding the best arm."""

import jax.numpy as jnp
from jax import Array

from jaxbandit.kernels import choose, over_arms
from jaxbandit.kernels.bits import Bits
from jaxbandit.kernels.elementary import log_from_0_up
from jaxbandit.kernels.lanes import materialize, pick
from jaxbandit.mechanisms.batched import BatchedMechanism
from jaxbandit.mechanisms.best_arm.top_two import (
    LEAST_VAR,
    decisions_for,
    leader_or_challenger,
    outlays,
    scores,
    towards_sure,
    unless_unknown,
)
from jaxbandit.mechanisms.stats import Stats, Task
from jaxbandit.pytree import PyTree

# These were chosen by simulation, on other problems than those that the manual reports.
_BATCHES, _WARM_UP = 40, 3
_EXPLORATION, _LEAN, _STANDARD_ERRORS = 0.8, 0.7, 1.5
_BORROWED, _LARGEST_BORROWED = 5, 4
# A quotient with this in place of 0 stays finite in float32.
_TINY = 1e-30


class Auto(BatchedMechanism):
    """Finds the best arm with no parameters, in any units: use this one if in doubt.

    It is a top-two rule whose arms borrow from each other's variances, so that it can judge them after three pulls.
    Each has a score q with the variance w, and an outlay m: its spend under a budget, and otherwise its pulls.
    The challenger minimises (q_L − q)²/(2w) + 0.8·ln m. The leader L is pulled if m_L/w_L < 0.7·Σ m/w over the rest.
    At the end it names the arm with the best q − 1.5·√w, so that a lucky arm with few pulls cannot pass for the best.

    >>> import jaxbandit as jb
    >>> jb.error_probability(jb.catalog.xia2016(), Auto(), rounds=10_000, trials=2_000).table.error[0] < 0.2
    np.True_
    """

    def warm_up(self, task: Task) -> int:
        # The test of sureness borrows no variances, and needs more pulls.
        return _WARM_UP if task.sureness is None else super().warm_up(task)

    def decisions(self, task: Task) -> int:
        return decisions_for(_BATCHES, task.arms)

    def choose_batch(self, state: PyTree, stats: Stats, bits: Bits, task: Task) -> tuple[PyTree, Array]:
        if task.verdict is not None:
            return state, towards_sure(task.verdict, stats, bits, task)
        q, precision, known = _signed_beliefs(stats) if stats.reward_is_signed else _hopeful_beliefs(stats)
        leader, outlay = choose.best(q, bits), outlays(stats, task)
        evidence = (pick(q, leader) - q) ** 2 * precision / 2 + _EXPLORATION * log_from_0_up(outlay)
        arm = leader_or_challenger(leader, evidence, outlay * precision, bits, _LEAN)
        return state, unless_unknown(arm, known, stats, bits, task)

    def recommend(self, state: PyTree, stats: Stats, bits: Bits) -> Array:
        if stats.reward_is_signed:
            q, precision, _ = _signed_beliefs(stats)
            q = jnp.where(stats.pulls > 0, q, -jnp.inf)
        else:
            q, precision = stats.log_ratio, _log_precision(stats, _reward_sizes(stats, is_hopeful=False))
        return choose.best(q - _STANDARD_ERRORS / jnp.sqrt(precision), bits)


def _hopeful_beliefs(stats: Stats) -> tuple[Array, Array, Array]:
    """Each arm's log ratio, its precision 1/w, and whether they are known. An arm counts as having been paid once."""
    size = _reward_sizes(stats, is_hopeful=True)
    q = jnp.clip(log_from_0_up(jnp.maximum(stats.reward_sum, size) / stats.cost_sum), -99, 99)
    return materialize(q), materialize(_log_precision(stats, size)), stats.cost_sum > 0


def _log_precision(stats: Stats, size: Array) -> Array:
    return jnp.clip(stats.reward_sum / size, 1, 1 / LEAST_VAR)


def _reward_sizes(stats: Stats, is_hopeful: bool) -> Array:
    """For each arm, the size u for which its ratio is as noisy as a Poisson count of rewards of that size.

    Its log ratio then has the variance u over its reward sum. Unlike the variance of one pull, u is alike for cheap and
    dear arms, so each arm borrows five rewards of the pooled size. A hopeful belief takes it that samples which are all
    equal may yet be followed by one that differs by a whole reward.
    """
    reward, (own, usual) = stats.reward_sum, _own_sizes(stats)
    weight = reward * materialize(1 / jnp.maximum(over_arms.sum(reward), _TINY))
    usual = jnp.where(reward > 0, usual, over_arms.sum(weight * usual))
    # An arm that pays in pennies must not seem as noisy as one that pays in pounds.
    borrowed = jnp.minimum(over_arms.sum(weight * own), _LARGEST_BORROWED * usual)
    if is_hopeful:
        borrowed = jnp.where(own > 0, borrowed, usual)
    borrowed = jnp.maximum(borrowed, _TINY)
    share = _BORROWED * borrowed / (reward + _BORROWED * borrowed)
    return materialize(jnp.maximum(own + share * (borrowed - own), _TINY))


def _own_sizes(stats: Stats) -> tuple[Array, Array]:
    """From an arm's own samples: u, and the mean of its rewards when each is weighted by its own size.

    u is the reward sum times `relative_var` over the pulls, written with as few divisions as it can be.
    """
    n, reward_squares = stats.pulls, stats.centred_squares[0]
    factor = n / jnp.maximum(n - 1, 1) / jnp.maximum(stats.reward_sum, _TINY)
    return materialize((stats.residual_squares * factor, stats.reward_mean + reward_squares * factor))


def _signed_beliefs(stats: Stats) -> tuple[Array, Array, Array]:
    """The same for rewards that may be negative, whose score is the ratio. Each arm borrows five pulls' variance."""
    (q, v, has_cost), n = scores(stats), jnp.maximum(stats.pulls, 1)
    # The variance of one pull's reward less its cost's worth is v·c². The unit of c is the dearest arm's.
    squared_cost = jnp.maximum(stats.cost_mean / jnp.maximum(over_arms.max(stats.cost_mean), _TINY), 1e-12) ** 2
    pooled = over_arms.sum(n * v * squared_cost) / over_arms.sum(n)
    v = materialize((n * v + _BORROWED * pooled / squared_cost) / (n + _BORROWED))
    return q, n / jnp.maximum(v, LEAST_VAR), has_cost & (v > 0)
