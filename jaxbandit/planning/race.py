"""A race between values of one hyperparameter, all on the same trials."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jaxbandit.estimate import plain
from jaxbandit.estimate.measures import Measure, trials_in
from jaxbandit.estimate.study import plan_study
from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.problems.laws import Floats
from jaxbandit.results.result import Row
from jaxbandit.results.text import Records
from jaxbandit.runtime.ledger import Tally, add
from jaxbandit.runtime.settings import SPARE_TRIALS, Settings

_CLEAR = 3  # standard errors


@dataclass
class Race:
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
        self.shown: dict[float, tuple[float, float]] = {}  # the same, as a result's table defines the figure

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
            for value, (score, noise) in sorted(self.shown.items())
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
            self._score(value, [row for row, _ in rows], study.kind)

    def _score(self, value: float, rows: list[Row], kind: str) -> None:
        figures = [self.measure.row_figures(row, kind, one) for row, one in zip(rows, self.tallies[value], strict=True)]

        def column(name: str) -> Floats:
            return np.array([one[name] for one in figures])

        if self.measure.name == "error":
            # The noise comes from the interval, which unlike `stderr` is not 0 when no error has been seen yet.
            noise = (column("high") - column("low")) / 3.92
            self.scores[value] = self.shown[value] = _pooled(column("error"), noise)
            return
        # Values are ranked in a unit that they all share. What `share_lost` divides by depends on what each spends.
        regret, noise = column("regret"), column("stderr")
        unit = np.array([row.attainable(kind) or 1.0 for row in rows])
        self.scores[value] = _pooled(regret / unit, noise / unit)
        self.shown[value] = _pooled(column("share_lost"), noise * column("share_lost") / np.where(regret, regret, 1))


def _pooled(scores: Floats, noises: Floats) -> tuple[float, float]:
    """The mean over a value's rows. They share their trials, so their noise is not taken to average out."""
    return float(scores.mean()), float(np.sqrt((noises**2).mean()))
