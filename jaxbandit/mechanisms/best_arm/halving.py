"""Sequential halving of Karnin et al. (2013), adapted to rank by reward per cost."""

from dataclasses import replace
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxbandit.kernels import choose, ranks
from jaxbandit.kernels.bits import Bits
from jaxbandit.mechanisms.scheduled import Phase, ScheduledMechanism
from jaxbandit.mechanisms.stats import Stats, Task


class State(NamedTuple):
    alive: Array  # [K, T]
    before: tuple[Array, ...]  # the reward and cost sums when the phase began, unless they are reused


class SequentialHalving(ScheduledMechanism):
    """Keeps the better half of the arms, rounded up, after each phase.

    There are R = ⌈log2 K⌉ phases, and in each a survivor gets ⌊rounds/(survivors·R)⌋ pulls. With `reuse=False` it
    ranks on the phase's own samples, as published; by default on all of them.

    >>> SequentialHalving().schedule(Task(arms=5, rounds=100))
    [(5, 6), (3, 11), (2, 16)]
    """

    reuse: bool = True
    eliminates = True

    def least_rounds(self, arms: int) -> int:
        return arms * (arms - 1).bit_length()

    def schedule(self, task: Task) -> list[tuple[int, int]]:
        phases = (task.arms - 1).bit_length()
        return [(alive, task.rounds // (alive * phases)) for alive in (-(-task.arms >> k) for k in range(phases))]

    def init(self, task: Task, bits: Bits) -> State:
        shape = (task.arms, *bits.shape)
        return State(jnp.ones(shape, bool), () if self.reuse else (jnp.zeros(shape, "float32"),) * 2)

    def is_active(self, state: State, arm: Array, phase: Phase) -> Array:
        return state.alive

    def end_phase(self, state: State, stats: Stats, bits: Bits, phase: Phase, task: Task) -> State:
        sums = () if self.reuse else (stats.reward_sum, stats.cost_sum)
        if sums:
            stats = replace(stats, reward_sum=sums[0] - state.before[0], cost_sum=sums[1] - state.before[1])
        worse_half = ranks.top_k_mask(-stats.ratio, phase.live - phase.kept, bits, state.alive, phase.most_dropped)
        return State(state.alive & ~worse_half, sums)

    def recommend(self, state: State, stats: Stats, bits: Bits) -> Array:
        return choose.last_of(state.alive)
