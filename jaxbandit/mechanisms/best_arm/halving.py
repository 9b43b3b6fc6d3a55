"""Sequential halving of Karnin et al. (2013), adapted to rank by reward per cost."""

from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxbandit.kernels import choose, ranks
from jaxbandit.kernels.bits import Bits
from jaxbandit.mechanisms.rationed import RationedMechanism
from jaxbandit.mechanisms.scheduled import Phase
from jaxbandit.mechanisms.stats import Stats, Task


class State(NamedTuple):
    alive: Array  # [K, T]
    before: tuple[Array, ...]  # the reward and cost sums when the phase began, unless they are reused


class SequentialHalving(RationedMechanism):
    """Keeps the better half of the arms, rounded up, after each phase.

    There are R = ⌈log2 K⌉ phases, and in each a survivor gets ⌊rounds/(survivors·R)⌋ pulls. With `reuse=False` it
    ranks on the phase's own samples, as published; by default on all of them.

    Under a budget, as our own adaptation, each phase adds budget/(survivors·R) to what a survivor may spend.

    >>> SequentialHalving().schedule(Task(arms=5, rounds=100))
    [(5, 6), (3, 11), (2, 16)]
    """

    reuse: bool = True
    eliminates = ranks_by_sums = True

    def least_rounds(self, arms: int) -> int:
        return arms * (arms - 1).bit_length()

    def schedule(self, task: Task) -> list[tuple[int, int]]:
        survivors = _survivors(task.arms)
        return [(alive, task.rounds // (alive * len(survivors))) for alive in survivors]

    def rations(self, arms: int) -> list[tuple[int, float]]:
        survivors = _survivors(arms)
        return list(zip(survivors, accumulate(1 / (alive * len(survivors)) for alive in survivors), strict=True))

    def init(self, task: Task, bits: Bits) -> State:
        shape = (task.arms, *bits.shape)
        return State(jnp.ones(shape, bool), () if self.reuse else (jnp.zeros(shape, "float32"),) * 2)

    def is_active(self, state: State, arm: Array, phase: Phase) -> Array:
        return state.alive

    def end_phase(self, state: State, stats: Stats, bits: Bits, phase: Phase, task: Task) -> State:
        ratio = _ranked_on(state, stats, may_sit_out=task.budget is not None).ratio
        worse_half = ranks.top_k_mask(-ratio, phase.live - phase.kept, bits, state.alive, phase.most_dropped)
        return State(state.alive & ~worse_half, () if self.reuse else (stats.reward_sum, stats.cost_sum))

    def recommend(self, state: State, stats: Stats, bits: Bits) -> Array:
        return choose.best(_ranked_on(state, stats, may_sit_out=True).standing, bits, among=state.alive)


def _survivors(arms: int) -> list[int]:
    """How many arms each phase pulls."""
    return [-(-arms >> k) for k in range((arms - 1).bit_length())]


def _ranked_on(state: State, stats: Stats, may_sit_out: bool) -> Stats:
    """The samples that count. Under a budget an arm may spend nothing in a phase, and all of its samples then do."""
    if not state.before:
        return stats
    reward, cost = state.before
    if may_sit_out:
        has_spent = stats.cost_sum > cost
        reward, cost = jnp.where(has_spent, reward, 0), jnp.where(has_spent, cost, 0)
    return replace(stats, reward_sum=stats.reward_sum - reward, cost_sum=stats.cost_sum - cost)
