"""The driver for scheduled mechanisms, which need only the sums of each phase."""

from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.drivers.phase_sums import PhaseSums
from jaxbandit.drivers.tile import Tile, each_horizon
from jaxbandit.kernels import choose
from jaxbandit.kernels.lanes import materialize, put, take, tree_where
from jaxbandit.mechanisms.base import has_own
from jaxbandit.mechanisms.planned import ScheduledMechanism
from jaxbandit.mechanisms.stats import Task
from jaxbandit.pytree import pytree
from jaxbandit.scan.environment import INIT, STEP, SufficientStats
from jaxbandit.scan.runs import Runs

# Once only a third of the rows hold arms that are still in the running, the others are set aside. Each such stage is
# compiled separately, which is not worth it for a few rows.
_SHRINK, _FEWEST_ROWS = 3, 20


class Plan(NamedTuple):
    """Leaves [H, ...], with the horizons rising."""

    rounds: Any
    live: Any  # [H, phases + 1]: how many arms a phase pulls, and 0 after the last
    lengths: Any  # [H, phases]: how often. The first phase goes on from the horizon before; the others finish a copy.


class Rows(NamedTuple):
    sums: SufficientStats
    state: Any
    active: Array


@pytree
class Phases:
    plans: Plan
    draws: PhaseSums

    @staticmethod
    def plan(laws: Any, mechanism: ScheduledMechanism, tasks: list[Task]) -> "Phases":
        schedules = [mechanism.schedule(task) for task in tasks]
        if mechanism.skips_empty_phases and not has_own(mechanism, "step"):
            # They move to the end, so that every horizon has the same shape.
            schedules = [sorted(((live * bool(n), n) for live, n in one), reverse=True) for one in schedules]
        live, lengths = np.array(schedules, np.int32).transpose(2, 0, 1)
        lengths[:, 0] = np.diff(lengths[:, 0], prepend=0)
        plans = Plan(np.array([task.rounds for task in tasks], np.int32), np.pad(live, [(0, 0), (0, 1)]), lengths)
        return Phases(plans, PhaseSums.plan(laws, live, lengths))

    def with_tables(self, laws: Any) -> "Phases":
        return replace(self, draws=self.draws.with_tables(laws, self.plans.live[0, :-1], self.plans.lengths[0]))

    def work(self, arms: int) -> float:
        return 3.0 * self.plans.live.sum() + float(self.draws.work)

    def run(self, tile: Tile) -> Runs:
        def run_to(shared: SufficientStats, plan: Plan) -> tuple[SufficientStats, Runs]:
            task, everyone = Task(tile.arms.count, plan.rounds, top=tile.top), jnp.ones(shared.pulls.shape, bool)
            start = Rows(shared, tile.mechanism.init(task, tile.bits.fork(INIT)), everyone)
            shared, end = self._stage(tile, task, plan, jnp.int32(0), choose.arm_numbers(everyone), start)
            return shared, tile.finish(end.state, end.sums, everyone[0])

        return each_horizon(run_to, tile.arms.unpulled(tile.bits), self.plans)

    def _stage(
        self, tile: Tile, task: Task, plan: Plan, first: Array, arm: Array, rows: Rows
    ) -> tuple[SufficientStats, Rows]:
        """Run the phases from `first` on, with a row for each `arm`. Also returns the sums after phase 0."""
        shrinks = tile.mechanism.eliminates and not has_own(tile.mechanism, "init", "step")
        fewer = len(arm) // _SHRINK if shrinks and len(arm) // _SHRINK >= _FEWEST_ROWS else 0

        def phase(carry: tuple[Array, SufficientStats, Rows]) -> tuple[Array, SufficientStats, Rows]:
            i, shared, (sums, state, active) = carry
            sums = self.draws.add(tile, sums, arm, active, plan.live[i], plan.lengths[i], i)
            stats, now = (
                tile.arms.stats(sums, None),
                replace(task, live=plan.live[i], kept=jnp.maximum(plan.live[i + 1], 1)),
            )
            state, active = tile.mechanism.step(state, stats, tile.bits.fork(STEP).at(i), now)
            return i + 1, tree_where(i == 0, sums, shared), Rows(sums, state, active)

        work = len(arm) + self.draws.work / len(plan.lengths)
        first, shared, rows = tile.repeat_while(
            lambda at: plan.live[at[0]] > fewer, work, phase, (first, rows.sums, rows)
        )
        if not fewer:
            return shared, rows
        kept = materialize(_active_first(rows.active)[:fewer])

        def by_arm(change: Any, *trees: Any) -> Any:
            return jax.tree.map(lambda *x: change(*x) if x[0].ndim == 2 else x[-1], *trees)

        few, arm = materialize(by_arm(lambda leaf: take(leaf, kept), (rows, jnp.broadcast_to(arm, rows.active.shape))))
        _, few = self._stage(tile, task, plan, first, arm, few)
        return shared, by_arm(lambda leaf, part: put(leaf, kept, part), rows, few)


def _active_first(active: Array) -> Array:
    """[rows, T]: each trial's row numbers, those of its active arms first."""

    def place(seen: Array, row: tuple[Array, Array]) -> tuple[Array, Array]:
        number, is_active = row
        return seen + is_active, jnp.where(is_active, seen, len(active) - 1 - (number - seen))

    numbers = jnp.broadcast_to(choose.arm_numbers(active), active.shape)
    return put(numbers, lax.scan(place, numbers[0], (numbers, active))[1], numbers)
