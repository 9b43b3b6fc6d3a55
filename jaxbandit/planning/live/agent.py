"""`jb.Agent`: ask which arm to pull, and tell what came of it."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import overload

import numpy as np
from numpy.typing import ArrayLike
lazy import pandas as pd

from jaxbandit import checks
from jaxbandit.kernels import choose
from jaxbandit.mechanisms.base import Mechanism, check_mechanism_type
from jaxbandit.mechanisms.batched import BatchedMechanism, interrupted
from jaxbandit.mechanisms.scheduled import ScheduledMechanism
from jaxbandit.mechanisms.stats import Sureness
from jaxbandit.mechanisms.structure import declares, still_holds
from jaxbandit.mechanisms.turn_taking import TurnTakingMechanism
from jaxbandit.planning.live import split, steps
from jaxbandit.planning.live.arms import Arms, Name
from jaxbandit.planning.live.experiment import Experiment
from jaxbandit.planning.live.frozen import frozen
from jaxbandit.planning.live.laws import Sides, Stated
from jaxbandit.planning.live.ledger import COST, REWARD, Ledger, Results
from jaxbandit.planning.live.steps import Carried, Decision, Rows
from jaxbandit.planning.live.told import checked_pending, checked_results
from jaxbandit.problems.laws import Floats, Integers
from jaxbandit.problems.ratios import ratio
from jaxbandit.pytree import PyTree, leaf
from jaxbandit.scan.probe import Behaviour
from jaxbandit.scan.stopping import ROUND_LIMIT, check_horizons, check_sureness
from jaxbandit.scan.trial import check_top

type ByArm = float | Iterable[float] | Mapping[str, float] | Mapping[int, float]
type Pending = Iterable[Name] | Mapping[str, int] | Mapping[int, int]

# Each size of the table of results compiles a program, so the sizes are few.
_ROW_SIZES = 2**8, 2**16, 2**20, checks.MAX_LOG_ROWS


@dataclass
class _Position:
    """Where the experiment stands. A `tell` makes a new one, so that a refused one has changed nothing."""

    ledger: Ledger
    carried: Carried
    decision: Decision | None = None  # the next step's, once it has been worked out
    sure_arm: int | None = None  # the leader, once `can_stop` has been sure of it


class Agent:
    """Runs a mechanism on a real experiment: `ask` which arm to pull, and `tell` what it gave.

    It takes the same step as `jb.loop`. Results may come late, in any order, and for arms that were not asked for.

    `arms` lists the arms' names, which are strings or integers. Give `rounds` or `budget` to a mechanism that plans by
    its horizon. With neither, the budget is endless. `reward_bounds` and `cost_bounds` are the least and the most that
    one pull can give; `Auto` needs neither. `known_costs` or `known_rewards` gives each arm a value that never varies.

    >>> import jaxbandit as jb
    >>> agent = Agent(jb.Auto(), arms=["shoes", "boots"])
    >>> agent.tell(["shoes", "boots"] * 50, reward=[0, 1, 1, 1, 0, 0, 0, 1, 0, 1] * 10)
    >>> agent.best, agent.can_stop(delta=0.05), int(agent.ask(pulls=500).sum())
    ('boots', True, 500)
    """

    def __init__(
        self,
        mechanism: Mechanism,
        arms: Iterable[Name] | int,
        *,
        seed: int = 0,
        rounds: int | None = None,
        budget: float | None = None,
        reward_bounds: tuple[float, float] | None = None,
        cost_bounds: tuple[float, float] | None = None,
        known_rewards: ByArm | None = None,
        known_costs: ByArm | None = None,
    ) -> None:
        mechanism, names = check_mechanism_type(mechanism), Arms(arms)
        horizon = {"rounds": rounds, "budget": budget}
        if checks.is_list(rounds) or checks.is_list(budget):
            raise TypeError(f"an agent has one horizon, not {budget if rounds is None else rounds!r}")
        if rounds is not None or budget is not None:
            kind, (horizon[kind],) = check_horizons(rounds, budget)
        rewards = Stated.checked(REWARD, reward_bounds, known_rewards, names)
        costs = Stated.checked(COST, cost_bounds, known_costs, names)
        top = checks.whole("top", check_top(None, [mechanism]), 1, len(names) - 1)
        seed = checks.whole("seed", seed, 0, checks.MAX_SEED)
        self._experiment = Experiment(mechanism, names, (rewards, costs), **horizon, top=top, seed=seed)
        self._experiment.check()
        ledger = Ledger.empty(len(names))
        sides = self._experiment.sides(ledger)
        self._now = _Position(ledger, self._run(steps.start, sides, self._experiment.loop(sides, ledger)))

    @property
    def arms(self) -> list[Name]:
        """The arms' names."""
        return list(self._experiment.arms.names)

    @property
    def pulls(self) -> int:
        """How many results it has been told."""
        return self._now.ledger.rounds

    @property
    def spent(self) -> float:
        """What they cost in all."""
        return self._now.ledger.spent

    @property
    def table(self) -> pd.DataFrame:
        """For each arm: its `pulls`, their total `reward` and `cost`, and the `ratio` of those, or NaN with no pull."""
        pulls, (reward, cost) = self._now.ledger.pulls, self._now.ledger.sums
        ratios = np.where(pulls > 0, ratio(reward, cost), np.nan)
        return pd.DataFrame({"pulls": pulls, "reward": reward, "cost": cost, "ratio": ratios}, self._index())

    @property
    def is_going(self) -> bool:
        """False once the horizon is reached, or the mechanism wants no more pulls. `ask` is then refused."""
        return bool(self._decision().arm[0] != choose.STOP)

    @property
    def best(self) -> Name | None:
        """The arm that the mechanism names now, or the one that `can_stop` is sure of. None before the first result."""
        now = self._now
        if not now.ledger.rounds:
            return None
        # With no tolerance, an arm that passes the test at any delta passes it at 1.
        arm = self._sure_leader(Sureness(1, 0)) if now.sure_arm is None else now.sure_arm
        if arm == choose.NO_ARM:
            arm = int(self._on_trial(steps.recommend, now.ledger, now.carried)[0])
        return self._experiment.arms.names[arm]

    def can_stop(self, delta: float = 0.05, tolerance: float = 0.0) -> bool:
        """Whether the results settle that `best` is the best arm, or within the share `tolerance` of its ratio.

        `delta` is the chance of error that the test aims for, however often it is made.
        """
        sureness = check_sureness(checks.real("delta", delta), tolerance, has_cap=True)
        assert sureness is not None
        if (leader := self._sure_leader(sureness)) != choose.NO_ARM:
            self._now.sure_arm = leader
        return leader != choose.NO_ARM

    def tell(self, arm: ArrayLike, reward: ArrayLike, cost: ArrayLike | None = None, *, times: ArrayLike = 1) -> None:
        """Add the result of one pull, or arrays with an entry for each pull. With no `cost`, a pull costs 1, or its
        `known_costs`. `times` says how many equal pulls an entry stands for. If any entry is refused, none is added."""
        experiment, now = self._experiment, self._now
        results = checked_results(experiment.arms, experiment.stated, arm, reward, cost, times)
        if not len(results.arm):
            return
        if (total := now.ledger.rounds + int(results.times.sum())) > checks.MAX_ROUNDS:
            raise ValueError(f"these results would make {total:,} pulls, and the limit is {checks.MAX_ROUNDS:,}")
        ledger = now.ledger.plus(results)
        self._now = _Position(ledger, self._carried_after(results, experiment.sides(ledger)))

    @overload
    def ask(self, *, pending: Pending | None = None) -> Name: ...
    @overload
    def ask(self, *, pulls: int, pending: Pending | None = None) -> pd.Series: ...
    @overload
    def ask(self, *, spend: float, pending: Pending | None = None) -> pd.Series: ...

    def ask(
        self, *, pulls: int | None = None, spend: float | None = None, pending: Pending | None = None
    ) -> Name | pd.Series:
        """The name of the next arm to pull, or a Series by arm that shares out so many `pulls` or so much `spend`.

        Asking changes nothing, so it gives the same answer until the next `tell`. To plan around pulls whose results
        have not come yet, give them as `pending`: a list of their arms, or their number by arm.
        """
        if pulls is not None and spend is not None:
            raise TypeError("give ask either pulls or spend, to say how large the batch is, but not both")
        waiting, names = checked_pending(self._experiment.arms, pending), self._experiment.arms.names
        rng = np.random.default_rng([self._experiment.seed, self.pulls])
        if pulls is not None:
            pulls = checks.whole("pulls", pulls, 1, checks.MAX_ROUNDS)
            shares = split.apportioned(pulls, self._weights(waiting, pulls=pulls), rng)
            return pd.Series(shares, self._index(), name="pulls")
        if spend is not None:
            spend = checks.positive("spend", spend)
            # Whole multiples of the last bit add up exactly, in any order.
            unit = math.ulp(spend)
            shares = split.apportioned(int(spend / unit), self._weights(waiting, spend=spend), rng)
            return pd.Series(shares * unit, self._index(), name="spend")
        if waiting.any():
            return names[int(self._weights(waiting, pulls=1).argmax())]
        return names[self._checked_arm(int(self._decision().arm[0]))]

    def __repr__(self) -> str:
        rounds, budget = self._experiment.rounds, self._experiment.budget
        pulls = f"{self.pulls:,}" + ("" if rounds is None else f" of {rounds:,}")
        spent = f"{self.spent:,.6g}" + ("" if budget is None else f" of {budget:,.6g}")
        return f"<Agent of {self._experiment.mechanism!r} on {len(self.arms):,} arms: {pulls} pulls, {spent} spent>"

    def _decision(self) -> Decision:
        now = self._now
        if now.decision is None:
            now.decision = self._on_trial(steps.decide, now.ledger, now.carried)
        return now.decision

    def _carried_after(self, results: Results, sides: Sides) -> Carried:
        """Only a mechanism that keeps more than the sums has to step through the results."""
        experiment, now = self._experiment, self._now
        mechanism, _, behaviour = experiment.prepared(sides)
        last_arm = leaf(results.arm[-1:], np.int32)
        if not behaviour.remembers and not behaviour.changes_state and not isinstance(mechanism, BatchedMechanism):
            return now.carried._replace(last_arm=last_arm)
        if isinstance(mechanism, BatchedMechanism) and _keeps_only_its_batch(mechanism, behaviour):
            if results.times.sum() == 1 and (decision := self._decision()).wanted[0] == last_arm[0]:
                return now.carried._replace(state=decision.state, last_arm=last_arm)
            state, last_arm = interrupted(now.carried.state, last_arm)
            return now.carried._replace(state=state, last_arm=last_arm)
        loop, trial = experiment.loop(sides, now.ledger), experiment.trial(sides, now.ledger, now.carried)
        reorders = leaf(isinstance(mechanism, ScheduledMechanism | TurnTakingMechanism))
        return self._run(steps.replay, sides, loop, trial, _rows(results, sides, len(experiment.arms)), reorders)

    def _weights(self, pending: Integers, pulls: int | None = None, spend: float | None = None) -> Floats:
        """[K]: in proportion to each arm's part of the batch."""
        experiment, (ledger, carried) = self._experiment, (self._now.ledger, self._now.carried)
        sides, arms = experiment.sides(ledger), len(experiment.arms)
        self._check_room(int(pending.sum()), pulls, spend)
        beliefs, loop = frozen(experiment, sides, ledger), experiment.loop(sides, ledger)
        costs, scale = np.asarray(beliefs.means, float)[COST, :, 0], sides.cost.scale
        has_prices = ledger.spent > 0 or experiment.stated[COST].known is not None
        if spend is not None and not has_prices:
            return np.ones(arms)
        weights = np.ones(arms) if spend is None else costs
        if not ledger.rounds and not declares(loop.mechanism, "is_blind") and (pulls is None or pulls > arms):
            return weights

        now = split.Imagined.of(carried, ledger.pulls, ledger.spent / scale)
        if pending.any():
            request = split.Request.of(arms, int(pending.sum()), quotas=pending)
            now, _ = self._run(split.forward, sides, loop, now, beliefs, request)
        room = (experiment.rounds or ROUND_LIMIT) - int(now.rounds[0])
        money = min((spend or math.inf) / scale, ((experiment.budget or math.inf) / scale - float(now.spent[0])))
        request = split.Request.of(arms, min(pulls or room, room), min(money, 1e30))
        now, made = self._run(split.forward, sides, loop, now, beliefs, request)
        if not made.any() or now.refusal[0] not in (0, choose.STOP):
            self._checked_arm(int(now.refusal[0]) or choose.STOP)
        return np.asarray(made)[:, 0] * weights

    def _check_room(self, pending: int, pulls: int | None, spend: float | None) -> None:
        rounds, budget = self._experiment.rounds, self._experiment.budget
        left = (rounds or ROUND_LIMIT) - self.pulls - pending
        if left <= 0 or (budget is not None and self.spent >= budget):
            self._checked_arm(choose.STOP)
        if pulls is not None and pulls > left:
            raise ValueError(f"only {left:,} of the agent's rounds are left, so it cannot split {pulls:,} pulls")
        if budget is not None and spend is not None and self.spent + spend > budget * (1 + 1e-9):
            raise ValueError(f"only {budget - self.spent:.9g} of the budget is left, so it cannot split {spend:.9g}")

    def _checked_arm(self, arm: int) -> int:
        mechanism = self._experiment.mechanism
        if arm == choose.STOP:
            raise ValueError(f"{mechanism!r} has no more pulls to make; read agent.best, and ask while agent.is_going")
        if not 0 <= arm < len(self._experiment.arms):
            raise ValueError(f"{mechanism!r} chose no arm in round {self.pulls + 1:,}: look for a NaN score")
        return arm

    def _sure_leader(self, sureness: Sureness) -> int:
        """The test measures values with no stated bound by the largest so far, so the units do not matter."""
        experiment, now = self._experiment, self._now
        sides, terms = experiment.sides(now.ledger, rescales=True), Sureness(*(leaf(x, np.float32) for x in sureness))
        sums = experiment.trial(sides, now.ledger, now.carried._replace(memory=())).sums
        arguments = experiment.environment(sides), sums, experiment.bits, terms
        return int(steps.run(steps.sure_leader, *arguments, top=experiment.top)[0])

    def _on_trial[Output](self, program: Callable[..., Output], ledger: Ledger, carried: Carried) -> Output:
        sides = self._experiment.sides(ledger)
        loop, trial = self._experiment.loop(sides, ledger), self._experiment.trial(sides, ledger, carried)
        return self._run(program, sides, loop, trial)

    def _run[Output](self, program: Callable[..., Output], sides: Sides, *arguments: PyTree) -> Output:
        return steps.run(program, *arguments, digest=self._experiment.prepared(sides).behaviour.digest)

    def _index(self) -> pd.Index:
        return pd.Index(self.arms, name="arm")


def _keeps_only_its_batch(mechanism: BatchedMechanism, behaviour: Behaviour) -> bool:
    has_its_step = declares(mechanism, "keeps_batch") and still_holds(mechanism, "step_structure")
    return has_its_step and not (behaviour.observes or behaviour.remembers)


def _rows(results: Results, sides: Sides, arms: int) -> Rows:
    if (count := int(results.times.sum())) > checks.MAX_LOG_ROWS:
        raise ValueError(
            f"this mechanism steps through every pull, so tell it at most {checks.MAX_LOG_ROWS:,} at a time, "
            f"not {count:,}"
        )
    size = next(size for size in _ROW_SIZES if size >= count)
    arm, values = np.zeros(size, np.int32), np.zeros((2, size), np.float32)
    arm[:count], values[:, :count] = (
        results.arm.repeat(results.times),
        (results.values / sides.scales).repeat(results.times, 1),
    )
    order = arm[:count].argsort(kind="stable")
    is_same = np.diff(arm[order]) == 0
    next_of_arm, first_of_arm = np.full(size, size, np.int32), np.full(arms, size, np.int32)
    next_of_arm[order[:-1][is_same]] = order[1:][is_same]
    firsts = order[np.r_[True, ~is_same]]
    first_of_arm[arm[firsts]] = firsts
    return Rows(*map(leaf, (arm, values, next_of_arm, first_of_arm)))
