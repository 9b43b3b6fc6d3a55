"""A mechanism's error against the rounds, measured only where a search asks and only as well as it asks."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from jaxbandit.estimate import plain
from jaxbandit.estimate.measures import Errors
from jaxbandit.estimate.rare import importance
from jaxbandit.estimate.study import plan_study
from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.problems.problem import Problem
from jaxbandit.runtime.settings import Settings

# What one try may cost, in `Job.work`'s units: about a quarter of a minute on two cores.
_PATIENCE = 2e10
FEWEST_TRIALS = 2048
_FEWEST_ERRORS = 10


class Point(NamedTuple):
    rounds: int
    effort: float  # the errors that would have been counted if the error were the target
    error: float
    low: float
    high: float
    mean_spend: float
    hurried: bool  # whether patience ran out before that effort was made
    reliable: bool


@dataclass
class Curve:
    problem: Problem
    mechanism: Mechanism
    target: float
    measure: Errors
    settings: Settings
    known: dict[int, Point] = field(default_factory=dict)

    @property
    def points(self) -> list[Point]:
        """The best measurement at each horizon so far, shortest first."""
        return sorted(self.known.values())

    def affordable(self, rounds: int) -> float:
        """How many trials one try may run."""
        return _PATIENCE / plan_study(self.problem, self.mechanism, rounds, None).jobs[0].work

    def can_resolve(self, rounds: int) -> bool:
        """Whether chance, and not rounding, decides the error at this horizon."""
        (job,) = plan_study(self.problem, self.mechanism, rounds, None).jobs
        try:
            self.measure.check(job)
        except ValueError:
            return False
        return True

    def can_measure(self, rounds: int) -> bool:
        can_count = max(self.affordable(rounds), FEWEST_TRIALS) * self.target >= _FEWEST_ERRORS
        return self.can_resolve(rounds) and (can_count or self._can_weigh())

    def at(self, rounds: int, effort: float) -> Point:
        """The error at a horizon, as precise as counting `effort` errors at the target would make it."""
        known = self.known.get(rounds)
        if known is None or (known.effort < effort and not known.hurried):
            known = self.known[rounds] = self._measured(rounds, effort)
        return known

    def _measured(self, rounds: int, effort: float) -> Point:
        wanted, most = effort / self.target, max(self.affordable(rounds), FEWEST_TRIALS)
        if weighs := self.target < 0.01 and wanted > min(most, 10**7) and self._can_weigh():
            wanted = max(5 * effort, 4 * FEWEST_TRIALS)
        elif most * self.target < _FEWEST_ERRORS <= effort:
            raise ValueError(
                f"an error of {self.target:g} is too rare to count at {rounds:,} rounds, and importance sampling "
                "cannot be used on this problem; give a larger error"
            )
        settings = replace(self.settings, trials=math.ceil(min(wanted, most)))
        study = plan_study(self.problem, self.mechanism, rounds, None)
        (found,) = (importance if weighs else plain).estimate(study, self.measure, settings).figures
        figures = {name: found[name] for name in ("error", "low", "high", "mean_spend")}
        return Point(rounds, effort, **figures, hurried=wanted > most, reliable=found.get("reliable", True))

    def _can_weigh(self) -> bool:
        try:
            importance.check_supported(self.problem)
        except ValueError:
            return False
        return True
