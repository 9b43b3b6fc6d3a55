"""`jb.Agent`: ask which arm to pull, and tell what came of it."""

from collections.abc import Iterable, Mapping
from typing import overload

import numpy as np
from numpy.typing import ArrayLike
lazy import pandas as pd

from jaxbandit import checks
from jaxbandit.kernels import choose
from jaxbandit.mechanisms.base import Mechanism, check_mechanism_type
from jaxbandit.mechanisms.stats import Sureness
from jaxbandit.planning.live.arms import Arms, Name
from jaxbandit.planning.live.experiment import Experiment
from jaxbandit.planning.live.laws import Stated
from jaxbandit.planning.live.ledger import COST, REWARD
from jaxbandit.planning.live.position import Position
from jaxbandit.planning.live.split import split_pulls, split_spend
from jaxbandit.planning.live.stalls import check_not_free, pulls_for_the_test
from jaxbandit.planning.live.told import checked_pending, checked_results
from jaxbandit.problems.ratios import ratio
from jaxbandit.scan.stopping import check_horizons, check_sureness
from jaxbandit.scan.trial import check_top

type ByArm = float | Iterable[float] | Mapping[str, float] | Mapping[int, float]
type Pending = Iterable[Name] | Mapping[str, int] | Mapping[int, int]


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
        experiment = Experiment(mechanism, names, (rewards, costs), **horizon, top=top, seed=seed)
        experiment.check()
        self._now = Position.first(experiment)
        self._sure_arm: int | None = None  # the leader, if `can_stop` has been sure of it since the last result
        self._least_pulls = np.zeros(len(names), np.int64)  # that the latest `can_stop` wants each arm to reach

    @property
    def arms(self) -> list[Name]:
        """The arms' names."""
        return list(self._experiment.arms.names)

    @property
    def pulls(self) -> int:
        """How many results it has been told."""
        return self._now.told.rounds

    @property
    def spent(self) -> float:
        """What they cost in all."""
        return self._now.told.spent

    @property
    def table(self) -> pd.DataFrame:
        """For each arm: its `pulls`, their total `reward` and `cost`, and the `ratio` of those, or NaN with no pull."""
        pulls, (reward, cost) = self._now.told.pulls, self._now.told.sums
        ratios = np.where(pulls > 0, ratio(reward, cost), np.nan)
        return pd.DataFrame({"pulls": pulls, "reward": reward, "cost": cost, "ratio": ratios}, self._index())

    @property
    def is_going(self) -> bool:
        """False once the horizon is reached, or the mechanism wants no more pulls. `ask` is then refused."""
        return self._now.next_arm != choose.STOP

    @property
    def best(self) -> Name | None:
        """The arm that the mechanism names now, or the one that `can_stop` is sure of. None before the first result."""
        if not self.pulls:
            return None
        if (arm := self._sure_arm) is None:
            # With no tolerance, an arm that passes the test at any delta passes it at 1.
            verdict = self._now.verdict(Sureness(1, 0))
            arm = int(verdict.leader[0]) if verdict.is_sure[0] else self._now.recommended()
        return self._experiment.arms.names[arm]

    def can_stop(self, delta: float = 0.05, tolerance: float = 0.0) -> bool:
        """Whether the results settle that `best` is the best arm, or within the share `tolerance` of its ratio.

        `delta` is the chance of error that the test aims for, however often it is made. If only arms that `Auto` or
        `TopTwo` has starved of pulls hold the test up, the next asks go to those first.
        """
        sureness = check_sureness(checks.real("delta", delta), tolerance, has_cap=True)
        assert sureness is not None
        verdict = self._now.verdict(sureness)
        if verdict.is_sure[0]:
            self._sure_arm = int(verdict.leader[0])
        self._least_pulls = pulls_for_the_test(self._now, verdict)
        return bool(verdict.is_sure[0])

    def tell(self, arm: ArrayLike, reward: ArrayLike, cost: ArrayLike | None = None, *, times: ArrayLike = 1) -> None:
        """Add the result of one pull, or arrays with an entry for each pull. With no `cost`, a pull costs 1, or its
        `known_costs`. `times` says how many equal pulls an entry stands for. If any entry is refused, none is added."""
        results = checked_results(self._experiment.arms, self._experiment.stated, arm, reward, cost, times)
        if (total := self.pulls + int(results.times.sum())) > checks.MAX_ROUNDS:
            raise ValueError(f"these results would make {total:,} pulls, and the limit is {checks.MAX_ROUNDS:,}")
        if len(results.arm):
            self._now, self._sure_arm = self._now.after(results), None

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

        Asking changes nothing, so asking again gives the same answer. To plan around pulls whose results have not come
        yet, give them as `pending`: a list of their arms, or their number by arm.
        """
        if pulls is not None and spend is not None:
            raise TypeError("give ask either pulls or spend, to say how large the batch is, but not both")
        waiting, names = checked_pending(self._experiment.arms, pending), self._experiment.arms.names
        owed = np.maximum(self._least_pulls - self._now.told.pulls - waiting, 0)
        if pulls is not None:
            shares = split_pulls(self._now, checks.whole("pulls", pulls, 1, checks.MAX_ROUNDS), waiting, owed)
            return pd.Series(shares, self._index(), name="pulls")
        if spend is not None:
            amounts = split_spend(self._now, checks.positive("spend", spend), waiting, owed)
            return pd.Series(amounts, self._index(), name="spend")
        arm = int(split_pulls(self._now, 1, waiting, owed).argmax()) if (waiting + owed).any() else self._now.next_arm
        if not 0 <= arm < len(names):
            raise self._experiment.refusal(arm)
        check_not_free(self._now, arm)
        return names[arm]

    def __repr__(self) -> str:
        rounds, budget = self._experiment.rounds, self._experiment.budget
        pulls = f"{self.pulls:,}" + ("" if rounds is None else f" of {rounds:,}")
        spent = f"{self.spent:,.6g}" + ("" if budget is None else f" of {budget:,.6g}")
        return f"<Agent of {self._experiment.mechanism!r} on {len(self.arms):,} arms: {pulls} pulls, {spent} spent>"

    @property
    def _experiment(self) -> Experiment:
        return self._now.experiment

    def _index(self) -> pd.Index:
        return pd.Index(self.arms, name="arm")
