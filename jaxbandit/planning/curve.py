"""A mechanism's error against the horizon, measured only where a search asks and only as well as it asks."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from jaxbandit.estimate import plain
from jaxbandit.estimate.measures.errors import Errors
from jaxbandit.estimate.rare import importance
from jaxbandit.estimate.study import Study, plan_study
from jaxbandit.estimate.tally import mean_pulls, trials_in
from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.planning.axis import Axis
from jaxbandit.problems.problem import Problem
from jaxbandit.runtime.settings import Settings
from jaxbandit.runtime.workers.ledger import Tally, add

# What one try may cost, in `Job.estimated_cost`'s units: about a quarter of a minute on two cores.
_PATIENCE = 2e10
# A try runs this many trials however slow they are.
FEWEST_TRIALS = 2048
# With fewer errors than this, a count cannot tell which side of the target it is on.
_FEWEST_ERRORS = 10
# Importance sampling repays its pilots only for errors below this, and where counting would take more trials than this.
_RARE, _MOST_COUNTED = 0.01, 10**7
# A tilted trial is worth about a fifth of a counted error.
_TILTED_TRIALS_PER_ERROR = 5


class Point(NamedTuple):
    horizon: int  # in the units of the axis
    effort: float  # the errors that would have been counted if the error were the target
    error: float
    low: float
    high: float
    mean_rounds: float
    mean_spend: float
    hurried: bool  # whether patience ran out before that effort was made
    reliable: bool


class _Planned(NamedTuple):
    study: Study
    refusal: str | None  # why rounding, and not chance, would decide the error


def study_at(problem: Problem, mechanism: Mechanism, axis: Axis, horizon: int) -> Study:
    """Whatever the mechanism refuses is raised here."""
    amount = axis.amount(horizon)
    return plan_study(problem, mechanism, *((amount, None) if axis.kind == "rounds" else (None, amount)))


@dataclass
class Curve:
    """Its horizons are whole numbers of the units of `axis`."""

    problem: Problem
    mechanism: Mechanism
    axis: Axis
    target: float
    measure: Errors
    settings: Settings

    def __post_init__(self) -> None:
        self.known: dict[int, Point] = {}
        self._planned: dict[int, _Planned] = {}
        self._tallies: dict[int, Tally] = {}

    @property
    def points(self) -> list[Point]:
        """The best measurement at each horizon so far, shortest first."""
        return sorted(self.known.values())

    def affordable(self, horizon: int) -> float:
        """How many trials one try may run."""
        return _PATIENCE / self._plan(horizon).study.jobs[0].estimated_cost

    def can_resolve(self, horizon: int) -> bool:
        """Whether chance, and not rounding, decides the error at this horizon."""
        return self._plan(horizon).refusal is None

    def can_measure(self, horizon: int) -> bool:
        return self.can_resolve(horizon) and (self._can_count(horizon) or self._can_weigh)

    def at(self, horizon: int, effort: float) -> Point:
        """The error at a horizon, as precise as counting `effort` errors at the target would make it."""
        known = self.known.get(horizon)
        if known is None or (known.effort < effort and not known.hurried):
            self.known[horizon] = self._try(horizon, effort)
        return self.known[horizon]

    def _try(self, horizon: int, effort: float) -> Point:
        wanted, most = effort / self.target, self._most_trials(horizon)
        weighs = self.target < _RARE and wanted > min(most, _MOST_COUNTED) and self._can_weigh
        if weighs:
            wanted = max(_TILTED_TRIALS_PER_ERROR * effort, 4 * FEWEST_TRIALS)
        elif effort >= _FEWEST_ERRORS and not self._can_count(horizon):
            raise ValueError(
                f"an error of {self.target:g} is too rare to count at {self.axis.in_words(horizon)}, and importance "
                "sampling cannot be used on this problem; give a larger error"
            )
        study, refusal = self._plan(horizon)
        if refusal is not None:
            raise ValueError(refusal)
        settings = replace(self.settings, trials=math.ceil(min(wanted, most)))
        if weighs:
            result = importance.estimate(study, self.measure, settings)
            found, tally = result.figures[0], result.tallies[0]
        else:
            tally = self._count(horizon, settings)
            found = self.measure.estimate(study.rows[0], study.kind, tally).figures
        rounds = float(mean_pulls(tally).sum())
        figures = {name: found[name] for name in ("error", "low", "high", "mean_spend")}
        reliable = bool(found.get("reliable", True))
        return Point(horizon, effort, **figures, mean_rounds=rounds, hurried=wanted > most, reliable=reliable)

    def _count(self, horizon: int, settings: Settings) -> Tally:
        """A closer look at a horizon runs only the trials that the earlier looks did not."""
        earlier = self._tallies.get(horizon)
        if trials := range(trials_in(earlier) if earlier else 0, settings.trials):
            (more,) = plain.tally_rows(self._plan(horizon).study, [0], self.measure, settings, trials).tallies
            self._tallies[horizon] = add(earlier, more) if earlier else more
        return self._tallies[horizon]

    def _plan(self, horizon: int) -> _Planned:
        """A search comes back to a horizon many times, so each is planned and checked once."""
        if horizon not in self._planned:
            study, refusal = study_at(self.problem, self.mechanism, self.axis, horizon), None
            try:
                study.check(self.measure)
            except ValueError as error:
                refusal = str(error)
            self._planned[horizon] = _Planned(study, refusal)
        return self._planned[horizon]

    def _most_trials(self, horizon: int) -> float:
        return max(self.affordable(horizon), FEWEST_TRIALS)

    def _can_count(self, horizon: int) -> bool:
        """Whether one try would see enough errors, if the error were the target."""
        return self._most_trials(horizon) * self.target >= _FEWEST_ERRORS

    @cached_property
    def _can_weigh(self) -> bool:
        try:
            importance.check_supported(self.problem)
        except ValueError:
            return False
        return True
