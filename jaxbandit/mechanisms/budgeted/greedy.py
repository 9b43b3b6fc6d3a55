"""Policies that explore blindly and otherwise take the best plain ratio."""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxbandit.kernels import choose, over_arms
from jaxbandit.kernels.bits import Bits, bernoulli, randint
from jaxbandit.mechanisms.hyperparameters import Real
from jaxbandit.mechanisms.index import IndexMechanism
from jaxbandit.mechanisms.stats import Stats, Task, affordable
from jaxbandit.mechanisms.structure import Structure
from jaxbandit.mechanisms.turn_taking import TurnTakingMechanism
from jaxbandit.problems.problem import Problem


class BGreedy(IndexMechanism):
    """Pulls any arm with probability min(1, alpha K/(t - 1)), and otherwise the best r/c.

    This is b-GREEDY of Xia et al. (2017). With `alpha=0` it is plain greedy.
    """

    alpha: Real = 1
    grows_with_t = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("alpha", lambda alpha: alpha >= 0, "at least 0")

    def index(self, stats: Stats) -> Array:
        return stats.ratio

    def stray(self, t: Array, bits: Bits, arms: int) -> Array:
        coin, arm = bits.words()
        return jnp.where((t > arms) & bernoulli(coin, self.alpha * arms / (t - 1)), randint(arm, arms), choose.NO_ARM)

    def pulls_before_dropping(self, ranked_at: float) -> float:
        return 1 + self.alpha * math.log(ranked_at)


class State(NamedTuple):
    order: Array  # [K, T]: the order of the turns
    settled: Array  # [T]: the arm that it stays with, or NO_ARM


class EpsilonFirst(TurnTakingMechanism):
    """Takes turns until the share epsilon of the budget is spent, then stays with the best r/c.

    From Tran-Thanh et al. (2010). It makes at least one sweep. It does not settle on an arm that has cost nothing so
    far, but pulls it until it has a ratio. With `Constant` costs it pulls only what it can afford.
    """

    epsilon: Real = 0.1
    plans_by = "budget"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("epsilon", lambda epsilon: 0 <= epsilon <= 1, "from 0 to 1")

    def sweeps_until(self, task: Task) -> Array:
        # A spend that reaches the share but for rounding has reached it.
        return self.epsilon * task.budget * (1 - 2**-21)

    def settled(self, state: State) -> Array:
        return state.settled

    def init(self, task: Task, bits: Bits) -> State:
        return State(choose.random_order(task.arms, bits), jnp.full(bits.shape, choose.NO_ARM, jnp.int32))

    def step(self, state: State, stats: Stats, bits: Bits, task: Task) -> tuple[State, Array]:
        fits, settled = affordable(stats, task), self.settled(state)
        explores = (task.spent < self.sweeps_until(task)) | over_arms.any(fits & (stats.pulls == 0))
        stays = over_arms.any(fits & (choose.arm_numbers(fits) == settled))
        best = jnp.where(stays, settled, choose.best(stats.ratio, bits, among=fits))
        may_settle = ~explores & ~over_arms.any(stats.ratio == jnp.inf)
        arm = jnp.where(explores, choose.next_in_turn(stats.pulls, state.order, among=fits), best)
        state = State(state.order, jnp.where(stays | may_settle, best, choose.NO_ARM))
        return state, jnp.where(over_arms.any(fits), arm, choose.STOP)

    def step_structure(self, problem: Problem, task: Task) -> Structure | None:
        return Structure.TURNS

    def pulls_before_dropping(self, ranked_at: float) -> float:
        return self.epsilon * ranked_at
