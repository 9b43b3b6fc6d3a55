"""Running a rule forward on imagined pulls, with the means and variances frozen.

However large the batch, the rule takes about a thousand steps. Each step then stands for a *run* of equal pulls.
"""

from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.kernels import choose
from jaxbandit.kernels.compensated import Compensated
from jaxbandit.kernels.lanes import tree_where
from jaxbandit.mechanisms.batched import BatchedMechanism, interrupted
from jaxbandit.mechanisms.index import IndexMechanism
from jaxbandit.mechanisms.rationed import Rations
from jaxbandit.mechanisms.retuned import RetunedMechanism
from jaxbandit.mechanisms.scheduled import Schedule
from jaxbandit.mechanisms.structure import declares
from jaxbandit.planning.live import steps
from jaxbandit.planning.live.experiment import ENDLESS
from jaxbandit.planning.live.frozen import Frozen
from jaxbandit.planning.live.ledger import COST, REWARD
from jaxbandit.planning.live.steps import Carried
from jaxbandit.problems.laws import Integers
from jaxbandit.pytree import leaf
from jaxbandit.scan.loop import WILLING, Loop, TrialState
from jaxbandit.scan.stopping import ROUND_LIMIT, Budget, Clock

# With this many steps each share is right to about a thousandth of the batch. Many arms need some sweeps of them all.
_STEPS, _FEWEST_SWEEPS = 1000, 8
# Runs are rounded down and cut short, so a batch may take more steps than were planned, but not this many times more.
_OVERRUN = 4
# What is left of the money is rounding once it is below this share.
_CRUMBS = 2.0**-20


class Request(NamedTuple):
    """The imagined pulls end at whichever limit they meet first."""

    pulls: Array  # []
    money: Array  # [], in scaled units
    quotas: Array  # [K, 1]: the most pulls of each arm
    credit: Array  # [K, 1]: how many of each arm's pulls are free, since their results are already in hand

    @staticmethod
    def of(pulls: int, money: float, credit: Integers) -> Request:
        quotas = np.full((len(credit), 1), ROUND_LIMIT, np.int32)
        return Request(leaf(pulls, np.int32), leaf(money, np.float32), leaf(quotas), leaf(credit[:, None], np.int32))

    @staticmethod
    def of_pending(pending: Integers) -> Request:
        """Just these pulls [K], as nearly in the rule's own order as they can be."""
        return Request.of(int(pending.sum()), ENDLESS, 0 * pending)._replace(quotas=leaf(pending[:, None], np.int32))


class Imagined(NamedTuple):
    """A trial that has gone on beyond its real results."""

    carried: Carried
    shown: Array  # [K, 1]: the pulls that the mechanism is shown, both real and imagined
    rounds: Array  # [1]
    spent: Array  # [1], in scaled units
    refusal: Array  # [1]: what the rule returned in place of an arm, or 0 if it has not stopped

    @staticmethod
    def of(carried: Carried, pulls: Integers, spent: float) -> Imagined:
        counts = leaf(pulls[:, None], np.int32), leaf([pulls.sum()], np.int32)
        return Imagined(carried, *counts, leaf([spent], np.float32), leaf([0], np.int32))


class _Progress(NamedTuple):
    now: Imagined
    made: Array  # [K, 1]
    step: Array  # []
    even_run: Array  # []: the length of each run in the present sweep, for a rule that needs them equal


def forward(loop: Loop, start: Imagined, frozen: Frozen, request: Request) -> tuple[Imagined, Array]:
    """Where the rule gets to, and the pulls [K, 1] that it makes on the way."""
    planner = _Planner(loop, start, frozen, request)
    end = lax.while_loop(planner.goes_on, planner.step, _Progress(start, 0 * start.shown, jnp.int32(0), jnp.int32(1)))
    return end.now, planner.charged(end.made)


@dataclass(frozen=True)
class _Planner:
    loop: Loop
    start: Imagined
    frozen: Frozen
    request: Request

    @property
    def arms(self) -> int:
        return self.loop.environment.arms

    @property
    def planned_steps(self) -> int:
        return self.arms * max(-(-_STEPS // self.arms), _FEWEST_SWEEPS)

    @property
    def goes_by_sums(self) -> bool:
        """Such a rule makes up for a run that is longer than others. One that takes turns or draws lots does not."""
        return isinstance(self.loop.mechanism, BatchedMechanism | IndexMechanism) or isinstance(self.loop.plan, Rations)

    @property
    def marks(self) -> Array | None:
        """The numbers of pulls at which a plan by rounds does something, so that no run may pass over them."""
        if isinstance(plan := self.loop.plan, Schedule):
            return jnp.cumsum(plan.live[:-1] * plan.lengths, dtype=jnp.int32)
        return plan if isinstance(self.loop.mechanism, RetunedMechanism) else None

    def goes_on(self, progress: _Progress) -> Array:
        pulls, money = self.left(progress.made)
        is_wanted = (pulls > 0) & (money > _CRUMBS * self.request.money)
        return is_wanted & (progress.now.refusal[0] == 0) & (progress.step < _OVERRUN * self.planned_steps)

    def step(self, progress: _Progress) -> _Progress:
        now, made, step, _ = progress
        trial = self.trial(now, step)
        if isinstance(self.loop.mechanism, BatchedMechanism):
            state, last_arm = interrupted(trial.state, trial.last_arm)
            trial = trial._replace(state=state, last_arm=last_arm)
        state, _, wanted = steps.decide(self.loop, trial)
        is_arm, room = (wanted[0] >= 0) & (wanted[0] < self.arms), (self.request.quotas - made)[:, 0]
        arm = jnp.where(is_arm & (room[wanted[0]] > 0), wanted[0], room.argmax().astype(jnp.int32))
        run, even_run = self.run_of(progress, arm)
        later = self.after_run(now._replace(carried=Carried(state, now.carried.memory, arm[None])), run, step)
        went_on = _Progress(later, made + (choose.arm_numbers(made) == arm) * run, step + 1, even_run)
        stopped = progress._replace(now=now._replace(refusal=wanted))
        return tree_where(is_arm, went_on, stopped)

    def trial(self, now: Imagined, step: Array) -> TrialState:
        shown, (state, memory, last_arm) = now.shown.astype(jnp.float32), now.carried
        squares = self.frozen.moments * jnp.maximum(shown - 1, 0)
        sums = steps.sums_from(self.loop.environment, now.shown, self.frozen.means * shown, squares, memory)
        rounds = now.rounds
        if not self.goes_by_sums and self.marks is None:
            # A rule may take turns by the round modulo K, so that must advance by 1 at each step, however long the run.
            rounds -= (rounds - self.start.rounds - step) % self.arms
        spent = Compensated(now.spent, 0 * now.spent) if isinstance(self.loop.stopping, Budget) else None
        return TrialState(state, sums, Clock(rounds, spent), last_arm, jnp.full(1, WILLING, jnp.int32))

    def after_run(self, now: Imagined, run: Array, step: Array) -> Imagined:
        """After this many pulls of the last arm. The mechanism observes only the last of them."""
        (arm,) = now.carried.last_arm
        is_it, cost = choose.arm_numbers(now.shown) == arm, self.frozen.means[COST, arm]

        def later(pulls: Array) -> Imagined:
            return now._replace(
                shown=now.shown + is_it * pulls, rounds=now.rounds + pulls, spent=now.spent + pulls * cost
            )

        if declares(self.loop.mechanism, "draws_from_posterior"):
            # Imagined pulls would narrow its beliefs around today's leader. It sees only the opening pull of a new arm.
            return later(run)._replace(shown=jnp.maximum(now.shown, is_it))
        sample = self.frozen.means[REWARD, arm], cost
        last = steps.record(self.loop, self.trial(later(run - 1), step), sample, jnp.ones(1, bool))
        return later(run)._replace(carried=steps.carried_by(last))

    def run_of(self, progress: _Progress, arm: Array) -> tuple[Array, Array]:
        """The length of this step's run, and the even length for its sweep."""
        costs, (pulls, money) = self.frozen.means[COST], self.left(progress.made)
        steps_left = jnp.maximum(self.planned_steps - progress.step, self.arms)

        def using_all(price: Array) -> Array:
            """As many pulls at this price as would use up the request in the steps that are left."""
            return jnp.minimum(pulls // steps_left, _whole(money / (price * steps_left)))

        weights = progress.made.astype(jnp.float32) + 1
        mean_price = (weights * costs).sum() / weights.sum()
        even_run = jnp.where(progress.step % self.arms == 0, using_all(mean_price), progress.even_run)
        run = using_all(costs[arm, 0]) if self.goes_by_sums else even_run
        run = jnp.minimum(run, _whole(jnp.ceil(money / costs[arm, 0])))
        run = jnp.minimum(run, jnp.minimum(pulls, (self.request.quotas - progress.made)[arm, 0]))
        if (marks := self.marks) is not None:
            ahead = marks - progress.now.rounds[0]
            run = jnp.minimum(run, jnp.where(ahead > 0, ahead, ROUND_LIMIT).min())
        return jnp.maximum(run, 1), even_run

    def left(self, made: Array) -> tuple[Array, Array]:
        """The pulls and the money that the request has left."""
        charged, costs = self.charged(made), self.frozen.means[COST]
        return self.request.pulls - charged.sum(dtype=jnp.int32), self.request.money - (charged * costs).sum()

    def charged(self, made: Array) -> Array:
        return jnp.maximum(made - self.request.credit, 0)


def _whole(pulls: Array) -> Array:
    return jnp.minimum(pulls, ROUND_LIMIT).astype(jnp.int32)
