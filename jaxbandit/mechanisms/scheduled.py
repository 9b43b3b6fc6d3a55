"""Mechanisms that pull sets of arms in phases, whose lengths are known beforehand."""

from typing import ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.kernels import choose
from jaxbandit.kernels.bits import Bits
from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.mechanisms.stats import Stats, Task
from jaxbandit.mechanisms.structure import Structure, declares
from jaxbandit.problems.problem import Problem
from jaxbandit.pytree import PyTree, leaf


class Phase(NamedTuple):
    number: Array  # from 0
    live: Array  # how many arms it pulls
    kept: Array  # how many the next phase will pull, or 1 after the last
    most_dropped: int | None = None  # a bound on `live - kept` that is known while tracing, if the driver has one

    @staticmethod
    def of(live: Array, number: Array) -> Phase:
        """From how many arms each phase pulls, with a 0 after the last."""
        return Phase(number, live[number], jnp.maximum(live[number + 1], 1))


class Schedule(NamedTuple):
    live: Array  # [P + 1]: how many arms each phase pulls, and 0 from the end of the schedule on
    lengths: Array  # [P]: how often it pulls each of them

    def phase(self, number: Array) -> Phase:
        return Phase.of(self.live, number)

    def phases_over(self, pulls: Array) -> Array:
        """How many phases have ended after this many pulls."""
        live = self.live[:-1]
        return ((jnp.cumsum(live * self.lengths) <= pulls) & (live > 0)).sum(dtype=jnp.int32)


class ScheduledMechanism(Mechanism):
    """In each phase the active arms take turns. Write `schedule`, `is_active` and `end_phase`; `step` follows."""

    plans_by: ClassVar[str | None] = "rounds"

    eliminates: ClassVar[bool] = False
    """True if an arm that is left out never returns, and `end_phase` then ignores it. A driver may take its row out
    of `stats`, and out of each leaf [K, T] of the state."""

    skips_empty_phases: ClassVar[bool] = False
    """True if `end_phase` keeps `phase.kept` arms, however many that drops."""

    def schedule(self, task: Task) -> list[tuple[int, int]]:
        """On the host. For each phase: how many arms it pulls, and how many times each. The first pulls them all."""
        raise TypeError(f"{type(self).__name__} must define schedule(self, task)")

    def is_active(self, state: PyTree, arm: Array, phase: Phase) -> Array:
        """Whether the phase pulls each `arm`: a mask that broadcasts to [K, T]."""
        raise TypeError(f"{type(self).__name__} must define is_active(self, state, arm, phase)")

    def end_phase(self, state: PyTree, stats: Stats, bits: Bits, phase: Phase, task: Task) -> PyTree:
        """The state after a phase."""
        return state

    def make_plan(self, task: Task) -> Schedule | None:
        phases = self.schedule(task)
        if phases[0][0] != task.arms or phases[0][1] < 1 or sum(live * n for live, n in phases) > task.rounds:
            raise ValueError(
                f"{self!r}'s schedule must begin by pulling all {task.arms} arms, and fit in {task.rounds} rounds"
            )
        if declares(self, "skips_empty_phases"):
            # They move to the end, so that the arrays have the same shape at every horizon.
            phases = [phase for phase in phases if phase[1]] + [(0, 0) for phase in phases if not phase[1]]
        live, lengths = np.transpose(phases)
        return Schedule(leaf([*live, 0], np.int32), leaf(lengths, np.int32))

    def step(self, state: PyTree, stats: Stats, bits: Bits, task: Task) -> tuple[PyTree, Array]:
        # Every trial that is still going is in the same round, and so in the same phase.
        phase = task.plan.phase(task.plan.phases_over(stats.round.max() - 1))
        active = jnp.broadcast_to(self.is_active(state, choose.arm_numbers(stats.pulls), phase), stats.pulls.shape)
        return state, jnp.where(phase.live > 0, choose.next_after(stats.last_arm, among=active), choose.STOP)

    def after_pull(self, state: PyTree, stats: Stats, bits: Bits, task: Task) -> PyTree:
        if (schedule := task.plan) is None:
            return state

        def end(number: Array, state: PyTree) -> PyTree:
            return self.end_phase(state, stats, bits.at(number), schedule.phase(number), task)

        # A pull ends no phase, or its own and the empty ones that follow.
        pulls = stats.round.max() - 1
        return lax.fori_loop(schedule.phases_over(pulls - 1), schedule.phases_over(pulls), end, state)

    def step_structure(self, problem: Problem, task: Task) -> Structure | None:
        return Structure.SCHEDULE

    def pulls_before_ranking(self, task: Task, even_share: float) -> float:
        return even_share if task.rounds is None else self.schedule(task)[0][1]
