"""Budgeted Thompson sampling of Xia et al. (2015)."""

from functools import reduce
from operator import and_
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxbandit.kernels import choose
from jaxbandit.kernels.beta_draws import try_beta
from jaxbandit.kernels.bits import Bits, bernoulli
from jaxbandit.kernels.lanes import materialize, materialize_pair
from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.mechanisms.stats import Stats, Task


class State(NamedTuple):
    ones: Array  # [2, K, ...], for the reward and the cost
    zeros: Array
    spares: Array  # [2, K, ...]: an unused draw from each posterior, or 0
    attempt: Array  # [...]


class BudgetedThompson(Mechanism):
    """Pulls the largest ratio of a posterior draw of the reward to one of the cost.

    Each posterior is Beta(1 + ones, 1 + zeros), and a value x between 0 and 1 counts as a Bernoulli(x) draw. A
    `Constant` reward or cost is known, and stands in for its draw. There is no opening sweep.
    """

    anytime = True

    def init(self, task: Task, bits: Bits) -> State:
        counts = jnp.zeros((2, task.arms, *bits.shape), jnp.int32)
        return State(counts, counts, counts.astype(jnp.float32), jnp.zeros(bits.shape, jnp.int32))

    def step(self, state: State, stats: Stats, bits: Bits, task: Task) -> tuple[State, Array]:
        # A loop over rejected draws would make the whole tile retry. Instead a spare stands in for one; a trial that
        # has no spare for it waits a step, and keeps that step's draws as its spares.
        sides = slice(0 if stats.reward_is_random else 1, 2 if stats.cost_is_random else 1)
        bits = bits.fork(3 * state.attempt)
        fresh, spares = _try_posteriors(state, sides, bits), state.spares[sides]
        draws = jnp.where(fresh > 0, fresh, spares)
        reward = draws[0] if stats.reward_is_random else stats.reward_mean
        cost = draws[-1] if stats.cost_is_random else stats.cost_mean
        drawn = reduce(and_, draws > 0, jnp.array(True))
        arm = choose.best(jnp.where(drawn, jnp.where(reward == 0, 0, reward / cost), jnp.nan), bits)
        waits = arm == choose.NO_ARM
        spares = state.spares.at[sides].set(jnp.where(waits, draws, jnp.where(fresh > 0, spares, 0)))
        return state._replace(spares=spares, attempt=(state.attempt + 1) * waits), jnp.where(waits, choose.WAIT, arm)

    def observe(self, state: State, arm: Array, reward: Array, cost: Array, bits: Bits) -> State:
        one = materialize(jnp.stack(list(map(bernoulli, bits.words(), (reward, cost)))).astype(jnp.int32))[:, None]
        pulled = choose.arm_numbers(state.ones[0]) == arm
        return State(state.ones + pulled * one, state.zeros + pulled * (1 - one), state.spares * ~pulled, state.attempt)


def _try_posteriors(state: State, sides: slice, bits: Bits) -> Array:
    """[sides, K, ...]: one attempt at a draw from each posterior, which is 0 where it was rejected."""
    arms, side = choose.arm_numbers(state.ones[0]), choose.arm_numbers(state.ones)[sides]
    normal, uniform = materialize_pair(*bits.fork(1 + side).words(arms)), materialize_pair(*bits.fork(3).words(arms))
    a, b = (1 + count[sides].astype(jnp.float32) for count in (state.ones, state.zeros))
    return materialize(try_beta(a, b, normal[..., 0], normal[..., 1], jnp.moveaxis(uniform, -1, 0)[sides]))
