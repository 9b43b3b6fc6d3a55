"""A real experiment as the loop sees it: a mechanism prepared without a problem, and a trial rebuilt from a ledger."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import jax
import numpy as np

from jaxbandit import checks
from jaxbandit.kernels import choose
from jaxbandit.kernels.bits import Bits
from jaxbandit.kernels.compensated import Compensated
from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.mechanisms.stats import Amount, Task
from jaxbandit.mechanisms.structure import declares
from jaxbandit.planning.live import steps
from jaxbandit.planning.live.arms import Arms
from jaxbandit.planning.live.laws import ROLES, Sides, Stated, UnknownProblem
from jaxbandit.planning.live.ledger import COST, REWARD, Ledger, products
from jaxbandit.planning.live.steps import Carried
from jaxbandit.problems.laws import Sampler
from jaxbandit.problems.laws.constant import ConstantSampler
from jaxbandit.pytree import PyTree, are_equal, leaf
from jaxbandit.scan.environment import Environment
from jaxbandit.scan.loop import WILLING, Loop, TrialState
from jaxbandit.scan.probe import Behaviour, probe
from jaxbandit.scan.stopping import Budget, Clock, StoppingRule

# In scaled units. No experiment can spend this much, and it is finite in float32.
ENDLESS = 1e30


class Prepared(NamedTuple):
    """What is worked out once for each kind of laws."""

    mechanism: Mechanism
    plan: PyTree
    behaviour: Behaviour


@dataclass(frozen=True, eq=False)
class Experiment:
    """All that the user has fixed beforehand. With neither `rounds` nor `budget`, the budget is endless."""

    mechanism: Mechanism
    arms: Arms
    stated: tuple[Stated, Stated]
    rounds: Amount
    budget: Amount
    top: int
    seed: int
    _prepared: dict[Sides, Prepared] = field(default_factory=dict, init=False)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_prepared": {}}

    @property
    def bits(self) -> Bits:
        """Those of the seed's first trial."""
        trial, zero = leaf([0], np.uint32), leaf(0, np.int32)
        return Bits(leaf(self.seed, np.uint32), trial, trial, zero, zero)

    def check(self) -> None:
        """Refuse a mechanism that cannot run on what has been stated."""
        mechanism, sides = self.mechanism, self.sides(Ledger.empty(len(self.arms)))
        if mechanism.swept:
            raise ValueError(f"an agent runs one value of each hyperparameter, but {mechanism!r} lists several")
        if mechanism.oracle:
            raise ValueError(
                f"{mechanism!r} is an oracle: it reads the true problem, which a real experiment does not know. "
                "Give it the value that it would read, as in RCB(alpha=), UCBE(a=) or UCBBV1(min_cost=), or use Auto()"
            )
        if self.rounds is None and self.budget is None and self._needs_a_horizon(sides):
            wanted = f"{mechanism.plans_by}=" if mechanism.plans_by else "rounds= or budget="
            raise ValueError(f"{mechanism!r} plans by its horizon, so give the agent {wanted}; Auto() needs none")
        prepared = self._prepare(sides, task := self._task())
        bounded = sides._replace(reward=sides.reward._replace(is_bounded=True))
        if self.stated[REWARD].bounds is None and not are_equal(prepared, self._prepare(bounded, task)):
            raise ValueError(
                f"{mechanism.name}'s rule depends on whether the rewards are bounded; "
                "give reward_bounds=(least, most), such as (0, 1), or (-math.inf, math.inf) if they have no bound"
            )

    def sides(self, ledger: Ledger, rescales: bool = False) -> Sides:
        rescales = rescales or declares(self.mechanism, "is_unit_free")
        return Sides(*(one.seen(ledger, rescales) for one in self.stated))

    def prepared(self, sides: Sides) -> Prepared:
        # A scale that follows the results is no part of the kind, since the mechanism is then free of units.
        kind = Sides(*(side._replace(scale=0, is_binary=False) for side in sides))
        if kind not in self._prepared:
            mechanism = self._prepare(sides, task := self._task())
            plan, problem = mechanism.make_plan(task), UnknownProblem(sides, self.stated, self.arms)
            behaviour = probe(mechanism, problem, self._stopping(sides, 0), plan, self.top)
            mechanism = jax.tree.map(lambda value: leaf(value, np.float32), mechanism.unchecked_replace(label=None))
            self._prepared[kind] = Prepared(mechanism, plan, behaviour)
        return self._prepared[kind]

    def loop(self, sides: Sides, ledger: Ledger) -> Loop:
        mechanism, plan, _ = self.prepared(sides)
        costs = ledger.means[COST] if (known := self.stated[COST].known) is None else known
        stopping = self._stopping(sides, costs.min(where=costs > 0, initial=np.inf))
        return Loop(mechanism, self.environment(sides), stopping, plan, self.bits, self.top)

    def environment(self, sides: Sides) -> Environment:
        """Arms that keep sums, but cannot be drawn from."""

        def sampler(side: int) -> Sampler:
            if sides[side].is_random:
                return Sampler()
            known = self.stated[side].known
            scaled = np.ones(len(self.arms)) if known is None else known / sides[side].scale
            return ConstantSampler(leaf(scaled, np.float32))

        scales, kinds = leaf([1, 1], np.float32), (sides.is_binary, True, sides.reward.is_signed)
        return Environment(sampler(REWARD), sampler(COST), scales, len(self.arms), *kinds)

    def trial(self, sides: Sides, ledger: Ledger, carried: Carried) -> TrialState:
        """The trial that the loop would have reached, with its arrays still on the host."""
        totals, squares = ledger.sums / sides.scales, ledger.squares / products(sides.scales)
        pulls, (totals32, squares32) = ledger.pulls[:, None].astype(np.int32), _columns(totals, squares)
        sums = steps.sums_from(self.environment(sides), leaf(pulls), totals32, squares32, carried.memory)
        if sides.is_binary:
            both = squares[2] + totals[REWARD] * totals[COST] / np.maximum(ledger.pulls, 1)
            both_ones = np.round(both)[:, None] * (sides.reward.is_random and sides.cost.is_random)
            sums = sums._replace(squares=(), both_ones=leaf(both_ones, np.int32))
        spent = np.array([totals[COST].sum()])
        rounded = Compensated(leaf(spent, np.float32), leaf(spent.astype(np.float32) - spent, np.float32))
        clock = Clock(leaf([ledger.rounds], np.int32), rounded if self.rounds is None else None)
        return TrialState(carried.state, sums, clock, carried.last_arm, leaf([WILLING], np.int32))

    def run[Output](self, program: Callable[..., Output], sides: Sides, *arguments: PyTree) -> Output:
        return steps.run(program, *arguments, digest=self.prepared(sides).behaviour.digest)

    def refusal(self, returned: int) -> ValueError:
        """The error for asking a mechanism whose step has returned this in place of an arm."""
        if returned == choose.STOP:
            return ValueError(
                f"{self.mechanism!r} has no more pulls to make; ask only while agent.is_going, and then read agent.best"
            )
        return ValueError(f"{self.mechanism!r} chose no arm: look for a NaN score")

    def _needs_a_horizon(self, sides: Sides) -> bool:
        """Whether its code or its `prepare` would act on the size of the endless budget, or miss the rounds."""
        if self.mechanism.plans_by is not None:
            return True
        try:
            reads_horizon = self.prepared(sides).behaviour.reads_horizon and not self.mechanism.anytime
        except TypeError:
            # Code that computes with `task.rounds` finds None there. Any other fault is raised again here.
            replace(self, rounds=checks.MAX_ROUNDS).prepared(sides)
            return True
        tasks = self._task(), replace(self._task(), budget=2 * ENDLESS)
        return reads_horizon or not are_equal(*(self._prepare(sides, task) for task in tasks))

    def _task(self) -> Task:
        budget = self.budget or ENDLESS if self.rounds is None else None
        return Task(len(self.arms), rounds=self.rounds, budget=budget, top=self.top)

    def _stopping(self, sides: Sides, cheapest: float) -> StoppingRule:
        if self.rounds is not None:
            return StoppingRule(leaf(self.rounds, np.int32))
        scale = sides.cost.scale
        return Budget.scaled(min((self.budget or math.inf) / scale, ENDLESS), cheapest / scale)

    def _prepare(self, sides: Sides, task: Task) -> Mechanism:
        problem = UnknownProblem(sides, self.stated, self.arms)
        if fault := self.mechanism.unfit_for(problem):
            unstated = [f"{ROLES[one.side]}_bounds=(least, most)" for one in self.stated if one.bounds is None]
            advice = f". If one pull's values have bounds, make the agent with {' and '.join(unstated)}"
            raise ValueError(fault + advice * bool(unstated))
        return self.mechanism.prepare(problem, task)


def _columns(*arrays: np.ndarray) -> list[jax.Array]:
    """Arrays [..., K] as those of a tile of one trial."""
    return [leaf(array[..., None], np.float32) for array in arrays]
