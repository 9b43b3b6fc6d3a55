"""`tune`: search one hyperparameter, by a race in which every value runs the same trials."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxbandit import checks
from jaxbandit.engine.jobs import check_mechanism
from jaxbandit.estimate import plain
from jaxbandit.estimate.measures import Errors, Measure, Regret, trials_in
from jaxbandit.estimate.settings import BATCH, SPARE_TRIALS, Settings
from jaxbandit.estimate.study import plan_study
from jaxbandit.estimate.tally import Tally, add
from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.problems.problem import Problem, check_tolerance
from jaxbandit.results.result import Result
from jaxbandit.results.text import Records

if TYPE_CHECKING:
    import pandas as pd

_STAGES, _MOST_WIDENINGS = 5, 8
_CLEAR = 3  # standard errors


@dataclass(frozen=True, repr=False)
class Tuned:
    """What `tune` found."""

    best: Mechanism
    result: Result
    """The winner on fresh trials. Its score in the search is biased, since it was picked for being low."""
    records: Records
    note: str

    @property
    def search(self) -> "pd.DataFrame":
        """Each value tried, its trials before it was dropped, and its score."""
        import pandas as pd

        return pd.DataFrame(self.records)

    def __repr__(self) -> str:
        return "\n".join(filter(None, [f"best: {self.best!r}", self.note, repr(self.result)]))


def tune(
    problem: Problem | Mapping[str, Problem],
    mechanism: Mechanism | type[Mechanism],
    *,
    over: str,
    rounds: Any = None,
    budget: Any = None,
    measure: str | None = None,
    trials: int = 16_384,
    seed: int = 0,
    tolerance: float = 0.0,
    workers: int | None = None,
    progress: bool | None = None,
) -> Tuned:
    """Find the value of the hyperparameter `over` with the least error (with `rounds`) or regret (with `budget`).

    The search starts from 1/16 to 16 times the mechanism's value, or from its list of values, and widens while the
    leader is at an edge. Finalists run `trials` trials. Over several problems or horizons it minimises the mean
    error, or the mean share of the attainable reward that is lost.

    >>> import jaxbandit as jb
    >>> 8 <= tune(jb.catalog.xia2016(), jb.RCB, over="eta", rounds=10_000, trials=4096).best.eta <= 32
    True
    """
    settings = Settings.checked(trials, seed, None, workers, progress)
    kinds: dict[str, Measure] = {"error": Errors(0.95, check_tolerance(tolerance)), "regret": Regret(0.95)}
    race = _Race(
        problem,
        *_start(mechanism, over),
        rounds,
        budget,
        checks.look_up("measure", measure or ("error" if budget is None else "regret"), kinds),
        replace(settings, batch=min(BATCH, max(16, settings.trials >> _STAGES - 1))),
    )
    if tolerance and race.measure.name == "regret":
        raise ValueError("tolerance applies to errors, not to regret; add measure='error', or leave it out")
    # If none is valid, running them all raises the reason.
    alive, widenings = race.valid(race.first_values) or race.first_values, 0
    for stage in range(_STAGES):
        count = max(2, settings.trials >> _STAGES - 1 - stage)
        leader = race.run(alive, count)
        while widenings < _MOST_WIDENINGS and (more := race.beyond(leader, plateaus=stage == 0 and widenings < 3)):
            alive, widenings = alive + more, widenings + 1
            leader = race.run(alive, count)
        alive = race.contenders(alive, leader, most=max(3, len(race.first_values) >> stage))
        if stage in (1, 2) or (widenings and stage < 3):
            alive += race.between(leader)
    best = race.at(leader)
    result = plain.estimate(plan_study(problem, best, rounds, budget), race.measure, race.settings)
    note = ""
    if not any(record[race.measure.name] for record in result.records):
        note = f"The winner had no {race.measure.name} at all, so other values may be as good; try a shorter horizon."
    elif len({score for score, _ in race.scores.values()}) == 1:
        note = "Every value that was tried gave the same result."
    elif leader in (min(race.scores), max(race.scores)):
        note = "The winner is at the edge of the values that could be tried."
    return Tuned(best, result, race.records(), note)


def _start(mechanism: Any, over: str) -> tuple[Mechanism, str, list[float]]:
    cls = mechanism if isinstance(mechanism, type) else type(check_mechanism(mechanism))
    if not getattr(cls, "real_hyperparameters", None):
        raise ValueError(f"{cls.__name__} has no real hyperparameter to tune")
    over = checks.look_up(f"{cls.__name__} hyperparameter", over, {name: name for name in cls.real_hyperparameters})  # type: ignore[attr-defined]
    mechanism = cls() if mechanism is cls else mechanism
    if others := mechanism.swept.keys() - {over}:
        raise ValueError(f"tune searches {over} alone; give one value for {', '.join(sorted(others))}")
    if getattr(mechanism, over) is None and mechanism.settings == cls().settings:
        mechanism = cls(label=mechanism.label, **{over: 1})  # RCB's default eta must give way to alpha.
    value = getattr(mechanism, over)
    values = value if isinstance(value, tuple) else [(value or 1) * 2.0**power for power in range(-4, 5)]
    return mechanism, over, sorted(set(values))


@dataclass
class _Race:
    problem: Any
    mechanism: Mechanism
    over: str
    first_values: list[float]
    rounds: Any
    budget: Any
    measure: Measure
    settings: Settings

    def __post_init__(self) -> None:
        self.tallies: dict[float, list[Tally]] = {}
        self.scores: dict[float, tuple[float, float]] = {}  # the mean and its standard error

    def at(self, value: float) -> Mechanism:
        change: dict[str, Any] = {self.over: value}
        return replace(self.mechanism, **change)

    def valid(self, values: list[float]) -> list[float]:
        """The untried values that the mechanism accepts."""
        kept = []
        for value in values:
            with suppress(ValueError):
                self.at(value)
                kept.append(value)
        return [value for value in kept if value not in self.scores]

    def run(self, values: list[float], trials: int) -> float:
        """Bring each value up to `trials` trials, and return the leader: the middle one, if several tie."""
        behind: dict[int, list[float]] = {}
        for value in values:
            behind.setdefault(trials_in(self.tallies[value][0]) if value in self.tallies else 0, []).append(value)
        for done, group in behind.items():
            if done < trials:
                self._extend(group, range(SPARE_TRIALS + done, SPARE_TRIALS + trials))
        least = min(self.scores[value][0] for value in values)
        tied = sorted(value for value in values if self.scores[value][0] == least)
        return tied[len(tied) // 2]

    def contenders(self, values: list[float], leader: float, most: int) -> list[float]:
        score, noise = self.scores[leader]
        close = [
            one for one in values if self.scores[one][0] - score <= _CLEAR * math.hypot(self.scores[one][1], noise)
        ]
        return sorted(close, key=lambda one: (self.scores[one][0], abs(one - leader)))[:most]

    def beyond(self, leader: float, plateaus: bool) -> list[float]:
        """More values past an edge that leads; and much further past one that is level with the leader."""
        (score, noise), more = self.scores[leader], []
        for edge, sign in ((min(self.scores), -1), (max(self.scores), 1)):
            level = plateaus and score > 0 and self.scores[edge][0] - score <= noise / 2
            powers = (1, 2, 3) * (edge == leader) + (5, 8) * level
            more += [edge * 2.0 ** (power * (sign if edge > 0 else -sign)) for power in powers]
        return self.valid(sorted(set(more)))

    def between(self, leader: float) -> list[float]:
        """The values half way to the leader's neighbours."""
        tried = sorted(self.scores)
        neighbours = tried[max(0, tried.index(leader) - 1) : tried.index(leader) + 2]
        halves = (
            math.sqrt(one * leader) if min(one, leader) > 0 else (one + leader) / 2
            for one in neighbours
            if one != leader
        )
        return self.valid([float(f"{value:.3g}") for value in halves])

    def records(self) -> Records:
        name = "error" if self.measure.name == "error" else "share_lost"
        return [
            {self.over: value, "trials": trials_in(self.tallies[value][0]), name: score, "stderr": noise}
            for value, (score, noise) in sorted(self.scores.items())
        ]

    def _extend(self, values: list[float], trials: range) -> None:
        # A run for each value: sweeps of ever fewer values would each compile anew.
        study = plan_study(self.problem, [self.at(value) for value in values], self.rounds, self.budget)
        found = plain.tally_rows(study, list(range(len(study.rows))), self.measure, self.settings, trials)
        for value in values:
            rows = [
                (row, tally)
                for row, tally in zip(study.rows, found, strict=True)
                if getattr(row.mechanism, self.over) == value
            ]
            more = [tally for _, tally in rows]
            self.tallies[value] = list(map(add, self.tallies[value], more)) if value in self.tallies else more
            scaled = []
            for (row, _), tally in zip(rows, self.tallies[value], strict=True):
                figures, unit = self.measure.figures(row.problem, tally), 1.0
                if self.measure.name == "regret":
                    spend = row.horizon * (
                        row.problem.cost.mean[row.problem.ratios.argmax()] if self.budget is None else 1
                    )
                    unit = float(spend * row.problem.ratios.max()) or 1.0
                # From the interval, which unlike `stderr` is not 0 when no error has been seen yet.
                scaled.append((figures[self.measure.name] / unit, (figures["high"] - figures["low"]) / 3.92 / unit))
            scores, noises = np.transpose(scaled)
            self.scores[value] = float(scores.mean()), float(np.sqrt((noises**2).mean()))
