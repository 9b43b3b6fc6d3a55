"""`BudgetedThompson` as release 0.1.0 had it. This copy is only fingerprinted, never run, and must not be edited.

A checkpoint of format version 1 has one digest for the bytecode of all its mechanisms. Checking a user's code
against that digest takes the old code of the built-in ones beside it, compiled by the same Python.
"""

import jax.numpy as jnp
from jax import Array

from jaxbandit.lanes import paired, settle
from jaxbandit.mechanisms import choose
from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.mechanisms.beta_draws import try_beta
from jaxbandit.mechanisms.bits import Bits, happens
from jaxbandit.mechanisms.stats import Stats, Task
from jaxbandit.mechanisms.thompson import State


class BudgetedThompson(Mechanism):
    anytime = True

    def init(self, task: Task, bits: Bits) -> State:
        counts = jnp.zeros((2, task.arms, *bits.shape), jnp.int32)
        return State(counts, counts, counts.astype(jnp.float32), jnp.zeros(bits.shape, jnp.int32))

    def step(self, state: State, stats: Stats, bits: Bits, task: Task) -> tuple[State, Array]:
        arms, side = choose.arm_numbers(stats.pulls), choose.arm_numbers(state.ones)
        bits = bits.fork(3 * state.attempt)
        normal, uniform = paired(*bits.fork(1 + side).words(arms)), paired(*bits.fork(3).words(arms))
        a, b = (1 + count.astype(jnp.float32) for count in (state.ones, state.zeros))
        fresh = settle(try_beta(a, b, normal[..., 0], normal[..., 1], jnp.moveaxis(uniform, -1, 0)))
        reward, cost = draws = jnp.where(fresh > 0, fresh, state.spares)
        arm = choose.best(jnp.where((reward > 0) & (cost > 0), reward / cost, jnp.nan), bits)
        waits = arm == choose.NO_ARM
        spares = jnp.where(waits, draws, jnp.where(fresh > 0, state.spares, 0))
        return state._replace(spares=spares, attempt=(state.attempt + 1) * waits), jnp.where(waits, choose.WAIT, arm)

    def observe(self, state: State, arm: Array, reward: Array, cost: Array, bits: Bits) -> State:
        one = settle(jnp.stack(list(map(happens, bits.words(), (reward, cost)))).astype(jnp.int32))[:, None]
        pulled = choose.arm_numbers(state.ones[0]) == arm
        return State(state.ones + pulled * one, state.zeros + pulled * (1 - one), state.spares * ~pulled, state.attempt)
