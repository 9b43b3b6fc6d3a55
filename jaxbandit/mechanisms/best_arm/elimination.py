"""Successive elimination: Algorithm 2 of Xia et al. (2016)."""

import math
from fractions import Fraction
from functools import cache

import jax.numpy as jnp
from jax import Array

from jaxbandit.kernels import choose, ranks
from jaxbandit.kernels.bits import Bits
from jaxbandit.mechanisms.rationed import RationedMechanism
from jaxbandit.mechanisms.scheduled import Phase
from jaxbandit.mechanisms.stats import Stats, Task


class SuccessiveElimination(RationedMechanism):
    """Drops the arm with the worst ratio after each phase.

    There are K − 1 phases. By the end of phase k every survivor has

        n_k = ⌈(rounds − K) / (H(K)·(K + 1 − k))⌉ pulls,   where H(K) = 1/2 + Σ 1/i for i from 2 to K.

    A few rounds may go unused. Under a budget, as our own adaptation, every survivor has by then spent
    budget / (H(K)·(K + 1 − k)).

    >>> SuccessiveElimination().schedule(Task(arms=3, rounds=100))
    [(3, 25), (2, 12)]
    """

    eliminates = skips_empty_phases = ranks_by_sums = True

    def least_rounds(self, arms: int) -> int:
        return arms + 1

    def schedule(self, task: Task) -> list[tuple[int, int]]:
        # In whole numbers, so that rounding cannot move a ceiling: ⌈x/m⌉ = ⌈⌈x⌉/m⌉.
        share = math.ceil((task.rounds - task.arms) / _harmonic(task.arms))
        survivors = range(task.arms, 1, -1)
        totals = [0, *(-(-share // alive) for alive in survivors)]
        return [(alive, totals[k + 1] - totals[k]) for k, alive in enumerate(survivors)]

    def rations(self, arms: int) -> list[tuple[int, float]]:
        harmonic = float(_harmonic(arms))
        return [(alive, 1 / (harmonic * alive)) for alive in range(arms, 1, -1)]

    def init(self, task: Task, bits: Bits) -> Array:
        return jnp.ones((task.arms, *bits.shape), bool)

    def is_active(self, alive: Array, arm: Array, phase: Phase) -> Array:
        return alive

    def end_phase(self, alive: Array, stats: Stats, bits: Bits, phase: Phase, task: Task) -> Array:
        # One arm goes, and one more for each of the next phases that has no pulls.
        return alive & ~ranks.top_k_mask(-stats.ratio, phase.live - phase.kept, bits, alive, phase.most_dropped)

    def recommend(self, alive: Array, stats: Stats, bits: Bits) -> Array:
        return choose.best(stats.standing, bits, among=alive)


@cache
def _harmonic(arms: int) -> Fraction:
    return sum((Fraction(1, i) for i in range(2, arms + 1)), Fraction(1, 2))
