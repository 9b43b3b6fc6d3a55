"""When a trial ends. A new rule is a subclass of `StoppingRule`, and a line in `RULES` if it is a kind of horizon."""

from dataclasses import field, replace
from typing import ClassVar, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit import checks
from jaxbandit.kernels.compensated import Compensated
from jaxbandit.mechanisms.stats import Amount, Stats, Sureness, Task
from jaxbandit.problems.problem import SMALLEST_MEAN, Problem, check_costs, check_tolerance
from jaxbandit.pytree import leaf, pytree

# Under a budget, a trial that gets this far is reported as failed. It leaves int32 room for looking ahead.
ROUND_LIMIT = 2 * 10**9
# The threshold's quotient is still finite in float32.
_LEAST_DELTA = 1e-30


class Clock(NamedTuple):
    rounds: Array  # [T]: pulls made
    spent: Compensated | None  # [T], in scaled units; None without a budget

    def tick(self, cost: Array, pulls: Array | int = 1) -> Clock:
        return Clock(self.rounds + pulls, None if self.spent is None else self.spent.add(cost))


@pytree
class StoppingRule:
    """Ends a trial after `rounds` pulls. A subclass ends it sooner."""

    rounds: Array
    sureness: Sureness | None = field(default=None, kw_only=True)  # The loop then also ends a trial that is sure.

    reads_stats: ClassVar[bool] = False
    """If `allows` reads the statistics, no driver may take pulls without asking it."""

    @staticmethod
    def checked(horizon: object) -> Amount:
        """A horizon of this kind as the user gave it, or an error."""
        return checks.whole("rounds", horizon, 1, checks.MAX_ROUNDS)

    @classmethod
    def of(cls, problem: Problem, horizon: Amount) -> Self:
        """On the host. A horizon that is out of reach on this problem is refused."""
        return cls(leaf(horizon, np.int32))

    def or_when(self, sureness: Sureness | None) -> Self:
        """On the host: the same rule, as the cap of trials that stop when they are this sure."""
        return replace(self, sureness=sureness and Sureness(*(leaf(value, np.float32) for value in sureness)))

    @staticmethod
    def expected_rounds(problem: Problem, horizon: Amount) -> float:
        """On the host: a bound on the mean length of a trial, whichever arms it pulls."""
        return horizon

    def start(self, shape: tuple[int, ...]) -> Clock:
        return Clock(jnp.zeros(shape, jnp.int32), None)

    def allows(self, clock: Clock, stats: Stats) -> Array:
        """[T]: whether another pull is to be made."""
        return clock.rounds < self.rounds

    def task(self, arms: int, clock: Clock) -> Task:
        """What the mechanism is told of the rule."""
        return Task(arms, rounds=self.rounds)

    def room(self, clock: Clock) -> Array:
        """A cost below which more pulls certainly leave the trial going, however their sum is rounded."""
        return jnp.float32(jnp.inf)

    def forfeits(self, clock: Clock) -> Array | None:
        """[T]: whether the latest pull's reward is not collected. None if it always is."""
        return None

    def is_cut_short(self, clock: Clock) -> Array:
        """[T]: whether the trial met the limit on rounds before its own end."""
        return jnp.zeros(clock.rounds.shape, bool)


@pytree
class Budget(StoppingRule):
    """Pulls while the amount spent is below the budget. A pull that overdraws it is paid for, but earns nothing."""

    budget: Compensated  # in scaled units, to twice float32's precision
    slack: Array  # A difference smaller than this is rounding: ten costs of 0.1 spend a budget of 1 exactly.

    @staticmethod
    def checked(horizon: object) -> Amount:
        return checks.positive("budget", horizon)

    @classmethod
    def of(cls, problem: Problem, horizon: Amount) -> Self:
        _check_budget(problem, horizon)
        return cls.scaled(horizon / problem.cost.scale, problem.cost.mean.min() / problem.cost.scale)

    @classmethod
    def scaled(cls, budget: float, cheapest: float) -> Self:
        """On the host, from the budget and the least mean cost of an arm, both in scaled units."""
        rounded = Compensated(leaf(budget, np.float32), leaf(float(np.float32(budget)) - budget, np.float32))
        return cls(leaf(ROUND_LIMIT, np.int32), rounded, leaf(min(budget * 2**-22, cheapest / 4), np.float32))

    @staticmethod
    def expected_rounds(problem: Problem, horizon: Amount) -> float:
        # Lorden's bound on the overshoot counts the long wait for a rare, large cost. Any cost above the whole budget
        # ends a trial just as the budget itself would.
        mean, variance = problem.cost.capped_moments(horizon)
        return min(float(((horizon + mean + variance / mean) / mean).max()), ROUND_LIMIT)

    def start(self, shape: tuple[int, ...]) -> Clock:
        return Clock(jnp.zeros(shape, jnp.int32), Compensated.zeros(shape))

    def allows(self, clock: Clock, stats: Stats) -> Array:
        return (clock.rounds < self.rounds) & self.lasts(clock)

    def lasts(self, clock: Clock) -> Array:
        """[T]: whether any of the budget is left."""
        return self._left(clock) > self.slack

    def task(self, arms: int, clock: Clock) -> Task:
        assert clock.spent is not None
        return Task(arms, budget=self.budget.value, spent=clock.spent.value, left=self._left(clock) + self.slack)

    def room(self, clock: Clock) -> Array:
        return (self._left(clock) - self.slack) * (1 - 2**-18)

    def forfeits(self, clock: Clock) -> Array:
        return self._left(clock) < -self.slack

    def is_cut_short(self, clock: Clock) -> Array:
        return (clock.rounds >= self.rounds) & self.lasts(clock)

    def _left(self, clock: Clock) -> Array:
        assert clock.spent is not None
        return (self.budget.value - clock.spent.value) + (clock.spent.excess - self.budget.excess)


RULES: dict[str, type[StoppingRule]] = {"rounds": StoppingRule, "budget": Budget}


def check_horizons(rounds: object, budget: object) -> tuple[str, list[Amount]]:
    """The kind of horizon that was given, and its values."""
    if (rounds is None) == (budget is None):
        raise TypeError("give either rounds or budget, to say when a trial ends")
    kind, given = ("rounds", rounds) if budget is None else ("budget", budget)
    return kind, [RULES[kind].checked(horizon) for horizon in checks.as_list(kind, given)]


def check_sureness(delta: object, tolerance: object, has_cap: bool) -> Sureness | None:
    """How sure a trial must be to stop, or None if it runs to its horizon."""
    share = check_tolerance(tolerance)
    if delta is None:
        return None
    if checks.is_list(delta):
        raise TypeError(f"delta must be one number, not {delta!r}; run a study for each value")
    if (delta := checks.share("delta", delta, "0.05")) < _LEAST_DELTA:
        raise ValueError(f"delta must be at least {_LEAST_DELTA:g} for 32-bit arithmetic, not {delta:g}")
    if not has_cap:
        raise TypeError(
            "delta needs a cap, since a trial whose best arms tie is never sure; give rounds or budget too, "
            "such as rounds=10**6"
        )
    return Sureness(delta, share)


def _check_budget(problem: Problem, budget: float) -> None:
    check_costs(problem)
    cheapest = problem.cost.mean.argmin()
    if (rounds := budget / problem.cost.mean[cheapest]) > checks.MAX_ROUNDS * (1 + 1e-12):
        raise ValueError(
            f"a budget of {budget:g} buys {rounds:.3g} pulls of arm {problem.shown(cheapest)}, "
            f"and the limit is {checks.MAX_ROUNDS:,} rounds a trial"
        )
    if budget < SMALLEST_MEAN * problem.cost.scale:
        raise ValueError(f"a budget of {budget:g} is too small for 32-bit arithmetic")
