"""Eliminating mechanisms that can share out a budget in place of rounds."""

from typing import ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.kernels import choose, over_arms
from jaxbandit.kernels.bits import Bits
from jaxbandit.kernels.lanes import gather, materialize, tree_where
from jaxbandit.mechanisms.base import Mechanism, needs_a_horizon
from jaxbandit.mechanisms.scheduled import Phase, ScheduledMechanism
from jaxbandit.mechanisms.stats import Amount, Stats, Task
from jaxbandit.mechanisms.structure import Structure, still_holds
from jaxbandit.problems.problem import Problem
from jaxbandit.pytree import PyTree, fresh_containers, leaf

# A spend that is short of its ration by this share has reached it: a third of 30 must not round to more than 10.
_ROUNDING = 2.0**-21


class Rations(NamedTuple):
    live: Array  # [P + 1]: how many arms each phase pulls, and then 0
    shares: Array  # [P]: of the budget, that each of them has spent by its end. The last is infinite.

    def phase(self, number: Array) -> Phase:
        return Phase.of(self.live, number)

    def ration(self, number: Array, budget: Amount) -> Array:
        """The spend that every survivor must reach to end this phase."""
        return gather(self.shares, number) * budget

    def number_with(self, active: Array) -> Array:
        """[T]: the phase in which the arms [K, T] are the survivors."""
        return over_arms.count(self.live[:-1, None] >= over_arms.count(active)) - 1


class RationedMechanism(ScheduledMechanism):
    """Under a budget, it pulls the survivor that has spent least, and a phase ends once all have spent its *ration*.

    The last phase lasts until the money runs out. That may also happen sooner, so `recommend` must choose among
    however many arms survive. Under rounds it follows its `schedule`.
    """

    plans_by = None

    ranks_by_sums: ClassVar[bool] = False
    """True if it judges arms by their sums of rewards and costs alone. A driver may then leave the pulls that neither
    cost nor earn out of `stats` until the trial has ended."""

    def rations(self, arms: int) -> list[tuple[int, float]]:
        """On the host. For each phase: how many arms it pulls, fewer each time, and the share of the budget that
        each of them has spent by its end."""
        raise TypeError(f"{type(self).__name__} must define rations(self, arms)")

    def prepare(self, problem: Problem, task: Task) -> Mechanism:
        if task.sureness is not None:
            raise needs_a_horizon(self)
        if task.budget is not None and not still_holds(self, "rations"):
            raise ValueError(
                f"{self.name} plans by rounds, so give it rounds= in place of budget=; "
                "a subclass that changes the phases takes a budget only if it defines rations(self, arms) too"
            )
        return super().prepare(problem, task)

    def make_plan(self, task: Task) -> PyTree:
        if task.budget is None:
            return super().make_plan(task)
        live, shares = np.transpose(self.rations(task.arms))
        if live[0] != task.arms or shares[0] <= 0 or (np.diff(live) >= 0).any():
            raise ValueError(f"{self!r}'s rations must begin with money for all {task.arms} arms, and then drop some")
        return Rations(leaf([*live, 0], np.int32), leaf([*shares[:-1] * (1 - _ROUNDING), np.inf], np.float32))

    def step(self, state: PyTree, stats: Stats, bits: Bits, task: Task) -> tuple[PyTree, Array]:
        if task.budget is None:
            return super().step(state, stats, bits, task)
        state = self._end_phases(state, stats, bits, task)
        return state, next_arm(stats, self.survivors(state, stats, task), bits)

    def after_pull(self, state: PyTree, stats: Stats, bits: Bits, task: Task) -> PyTree:
        return super().after_pull(state, stats, bits, task) if task.budget is None else state

    def survivors(self, state: PyTree, stats: Stats, task: Task) -> Array:
        """[K, T]. The trials are in different phases, so under a budget `is_active` must go by the state alone."""
        active = self.is_active(state, choose.arm_numbers(stats.pulls), task.plan.phase(jnp.int32(0)))
        return jnp.broadcast_to(active, stats.pulls.shape)

    def step_structure(self, problem: Problem, task: Task) -> Structure | None:
        return Structure.SCHEDULE if task.budget is None else Structure.RATIONS

    def pulls_before_ranking(self, task: Task, even_share: float) -> float:
        if task.budget is None:
            return super().pulls_before_ranking(task, even_share)
        arms, share = self.rations(task.arms)[0]
        return max(1, even_share * arms * share // 1)

    def _end_phases(self, state: PyTree, stats: Stats, bits: Bits, task: Task) -> PyTree:
        """End every phase whose ration has been spent. One costly pull, or many told at once, may end several."""
        phases = len(task.plan.shares)

        def due(state: PyTree) -> Array:
            """[T]: the number of the phase that each trial is to end, or `phases` if none."""
            active = self.survivors(state, stats, task)
            number = task.plan.number_with(active)
            return jnp.where(least_spend(stats, active) >= task.plan.ration(number, task.budget), number, phases)

        def end_earliest(carry: tuple[PyTree, Array]) -> tuple[PyTree, Array]:
            state, numbers = carry
            number = numbers.min()
            ended = self.end_phase(fresh_containers(state), stats, bits.at(number), task.plan.phase(number), task)
            state = tree_where(numbers == number, ended, state)
            # The numbers must rise, or an `end_phase` that drops too few arms would be called for ever.
            later = due(state)
            return state, jnp.where(later > number, later, phases)

        return lax.while_loop(lambda carry: carry[1].min() < phases, end_earliest, (state, due(state)))[0]


def least_spend(stats: Stats, active: Array) -> Array:
    """[T]: the least that any of the active arms has spent."""
    return over_arms.min(jnp.where(active, stats.cost_sum, jnp.inf))


def next_arm(stats: Stats, active: Array, bits: Bits) -> Array:
    """The active arm [T] that has spent least. Ties go by an order that is random, but the same throughout a trial."""
    mask = active & (stats.cost_sum == least_spend(stats, active))
    words = materialize(bits.at(0).fork(1).words(choose.arm_numbers(mask))[0])
    places = jnp.where(mask, (words >> 1).astype(jnp.int32), -1)
    return choose.last_of(mask & (places == over_arms.max(places)))
