"""When a trial ends: after its rounds, or once its budget is spent."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.kernels.compensated import Compensated
from jaxbandit.mechanisms.stats import Task
from jaxbandit.problems.problem import Problem
from jaxbandit.pytree import pytree

# Under a budget, a trial that gets this far is reported as failed. It leaves int32 room for looking ahead.
ROUND_LIMIT = 2 * 10**9


class Clock(NamedTuple):
    rounds: Array  # [T]: pulls made
    spent: Compensated | None  # [T], in scaled units; None without a budget

    def tick(self, cost: Array, pulls: int = 1) -> "Clock":
        return Clock(self.rounds + pulls, None if self.spent is None else self.spent.add(cost))


@pytree
class Horizon:
    rounds: Any
    expected: Any  # a generous guess at a trial's rounds
    budget: Compensated | None = None  # in scaled units, to twice float32's precision
    slack: Any = None  # A difference smaller than this is rounding: ten costs of 0.1 spend a budget of 1 exactly.

    @staticmethod
    def of(problem: Problem, tasks: list[Task]) -> "Horizon":
        """With leaves [H]."""
        if tasks[0].budget is None:
            rounds = np.array([task.rounds for task in tasks], np.int32)
            return Horizon(rounds, rounds)
        budget = np.array([task.budget for task in tasks]) / problem.cost.scale
        least, rounded = problem.cost.mean.min() / problem.cost.scale, budget.astype(np.float32)
        return Horizon(
            np.full(len(tasks), ROUND_LIMIT, np.int32),
            np.ceil(budget / least).astype(np.int32),
            Compensated(rounded, (rounded - budget).astype(np.float32)),
            np.minimum(budget * 2**-22, least / 4).astype(np.float32),
        )

    def start(self, shape: tuple[int, ...]) -> Clock:
        return Clock(jnp.zeros(shape, jnp.int32), None if self.budget is None else Compensated.zeros(shape))

    def allows(self, clock: Clock) -> Array:
        """Whether another pull is to be made."""
        in_time = clock.rounds < self.rounds
        return in_time if self.budget is None else in_time & (self._left(clock) > self.slack)

    def room(self, clock: Clock) -> Array:
        """A cost below which more pulls certainly leave the trial going, however their sum is rounded."""
        return jnp.float32(jnp.inf) if self.budget is None else (self._left(clock) - self.slack) * (1 - 2**-18)

    def overdrawn(self, clock: Clock) -> Array:
        return self._left(clock) < -self.slack

    def cut_short(self, clock: Clock) -> Array:
        if self.budget is None:
            return jnp.zeros(clock.rounds.shape, bool)
        return (clock.rounds >= self.rounds) & (self._left(clock) > self.slack)

    def task(self, arms: int, clock: Clock) -> Task:
        if self.budget is None or clock.spent is None:
            return Task(arms, self.rounds)
        return Task(arms, None, self.budget.value, clock.spent.value, self._left(clock) + self.slack)

    def _left(self, clock: Clock) -> Array:
        assert self.budget is not None and clock.spent is not None
        return (self.budget.value - clock.spent.value) + (clock.spent.excess - self.budget.excess)
