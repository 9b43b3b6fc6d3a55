"""Successive accepts and rejects of Bubeck et al. (2013), adapted to rank by reward per cost."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxbandit import checks
from jaxbandit.kernels import choose, over_arms, ranks
from jaxbandit.kernels.bits import Bits
from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.mechanisms.best_arm.elimination import SuccessiveElimination
from jaxbandit.mechanisms.rationed import RationedMechanism
from jaxbandit.mechanisms.scheduled import Phase
from jaxbandit.mechanisms.stats import Stats, Task
from jaxbandit.problems.problem import Problem

# An infinite ratio is lowered to this, so that it cannot tie with an arm that has been accepted.
_BELOW_INFINITY = 1e38


class State(NamedTuple):
    active: Array  # [K, T]
    accepted: Array  # [K, T]
    places: Array  # [T]: how many are still open


class SuccessiveAcceptsRejects(RationedMechanism):
    """Chooses the best `top` arms, settling one arm after each of elimination's phases.

    With m places open, it accepts the leader if its lead over rank m + 1 exceeds the last arm's deficit to rank m.
    Otherwise it rejects the last. Left out, `top` is the estimator's.
    """

    top: int | None = None
    chooses_several = eliminates = ranks_by_sums = True
    least_rounds = SuccessiveElimination.least_rounds
    schedule = SuccessiveElimination.schedule
    rations = SuccessiveElimination.rations

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.top is not None:
            vars(self)["top"] = checks.whole("top", self.top, 1, checks.MAX_ARMS)

    def prepare(self, problem: Problem, task: Task) -> Mechanism:
        if self.top not in (None, task.top):
            raise ValueError(f"{self!r} cannot be judged on the top {task.top}; give one value for top")
        return super().prepare(problem, task)

    def init(self, task: Task, bits: Bits) -> State:
        active = jnp.ones((task.arms, *bits.shape), bool)
        return State(active, ~active, jnp.full(bits.shape, task.top, jnp.int32))

    def is_active(self, state: State, arm: Array, phase: Phase) -> Array:
        return state.active

    def end_phase(self, state: State, stats: Stats, bits: Bits, phase: Phase, task: Task) -> State:
        (active, accepted, places), ratio = state, stats.ratio
        scores = jnp.where(active, ratio, -jnp.inf)
        last_inside, first_outside = ranks.values_at(scores, places, deepest=task.top)
        lead = over_arms.max(scores) - first_outside
        deficit = last_inside - over_arms.min(jnp.where(active, ratio, jnp.inf))
        accepts = (places > 0) & ((lead > deficit) | (first_outside == -jnp.inf))
        settled = choose.arm_numbers(active) == choose.best(jnp.where(accepts, ratio, -ratio), bits, among=active)
        return State(active & ~settled, accepted | settled & accepts, places - accepts)

    def recommend_top(self, state: State, stats: Stats, bits: Bits, top: int) -> Array:
        # A budget may run out with several arms unsettled, and the best of those then fill the open places.
        scores = jnp.where(state.accepted, jnp.inf, jnp.minimum(stats.standing, _BELOW_INFINITY))
        return ranks.top_k_mask(scores, top, bits, among=state.accepted | state.active, most=top)

    def recommend(self, state: State, stats: Stats, bits: Bits) -> Array:
        return choose.last_of(self.recommend_top(state, stats, bits, 1))
