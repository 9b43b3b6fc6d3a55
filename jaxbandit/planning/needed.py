"""`rounds_needed` and `budget_needed`: how long an experiment must be, and what it must spend."""

from dataclasses import dataclass, field
from typing import NamedTuple, cast

import numpy as np

from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.planning.search import Inquiry, Tried, find, inquiry
from jaxbandit.problems.problem import Problem
from jaxbandit.runtime.devices import Device
from jaxbandit.runtime.settings import Settings


@dataclass(frozen=True)
class RoundsNeeded:
    """What `rounds_needed` found. If the target was not reached, `rounds` is None and `note` says how far it got."""

    rounds: int | None
    low: int | None
    high: int | None
    mean_spend: float | None
    oracle: bool
    """Whether the mechanism used the true problem, so that no real experiment could follow it."""
    note: str
    resampled_low: int | None
    resampled_high: int | None
    """For a log: the least and the most rounds over resampled logs. None at the top means too many to find."""
    tried: Tried = field(repr=False, compare=False)


@dataclass(frozen=True)
class BudgetNeeded:
    """What `budget_needed` found. If the target was not reached, `budget` is None and `note` says how far it got."""

    budget: float | None
    low: float | None
    high: float | None
    mean_rounds: float | None
    oracle: bool
    """Whether the mechanism used the true problem, so that no real experiment could follow it."""
    note: str
    resampled_low: float | None
    resampled_high: float | None
    """For a log: the least and the most budget over resampled logs. None at the top means too much to find."""
    tried: Tried = field(repr=False, compare=False)


type Needed = RoundsNeeded | BudgetNeeded


class Reach(NamedTuple):
    """An answer with its interval and its range over resampled logs, all in one unit."""

    answer: float | None
    low: float | None
    high: float | None
    resampled_low: float | None
    resampled_high: float | None


def rounds_needed(
    problem: Problem,
    mechanism: Mechanism,
    *,
    error: float,
    seed: int = 0,
    tolerance: float = 0.0,
    precision: float | None = None,
    max_rounds: int | None = None,
    resamples: int = 10,
    device: Device = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> RoundsNeeded:
    """The rounds from which the mechanism's error stays at or under `error`, with a 95% interval and the mean spend.

    The error near the answer is measured to the relative `precision` (0.02, or 0.1 for a log), or as well as a quarter
    of a minute for each horizon allows. The search ends at `max_rounds`, or by default where even a rough try would
    take that long.
    A log is only a sample, so the search is repeated, roughly, on `resamples` resampled logs.

    >>> import jaxbandit as jb
    >>> needed = rounds_needed(jb.catalog.xia2016(), jb.SuccessiveElimination(), error=0.05)
    >>> round(needed.rounds, -4)
    30000
    """
    settings = Settings.checked(1, seed, None, workers, progress, device=device)
    asked = inquiry(problem, mechanism, "rounds", max_rounds, error, tolerance, precision, resamples, settings)
    return cast(RoundsNeeded, answer(asked))


def budget_needed(
    problem: Problem,
    mechanism: Mechanism,
    *,
    error: float,
    seed: int = 0,
    tolerance: float = 0.0,
    precision: float | None = None,
    max_budget: float | None = None,
    resamples: int = 10,
    device: Device = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> BudgetNeeded:
    """The budget from which the mechanism's error stays at or under `error`, with a 95% interval and the mean rounds.

    It is in the units of the costs. Where each arm has a fixed price, it is a multiple of their common step, so whole
    prices give a whole budget. The search ends at `max_budget`, and the other options are those of `rounds_needed`.

    >>> import jaxbandit as jb
    >>> problem = jb.Problem(jb.Bernoulli([0.5, 0.6]), jb.Constant([2, 3]))
    >>> round(budget_needed(problem, jb.Uniform(), error=0.05, precision=0.1).budget, -2)
    500.0
    """
    settings = Settings.checked(1, seed, None, workers, progress, device=device)
    asked = inquiry(problem, mechanism, "budget", max_budget, error, tolerance, precision, resamples, settings)
    return cast(BudgetNeeded, answer(asked))


def answer(asked: Inquiry) -> Needed:
    *horizons, note, tried = find(asked)
    oracle = asked.search.curve.mechanism.oracle
    if tried.kind == "rounds":
        rounds, low, high, least, most = cast(list[int | None], horizons)
        return RoundsNeeded(rounds, low, high, tried.at(rounds, tried.mean_spend), oracle, note, least, most, tried)
    budget, lowest, highest, *resampled = horizons
    return BudgetNeeded(
        budget, lowest, highest, tried.at(budget, tried.mean_rounds), oracle, note, resampled[0], resampled[1], tried
    )


def in_money(needed: Needed) -> Reach:
    """Rounds count as what they spend on average."""
    if isinstance(needed, BudgetNeeded):
        return _reach(needed)
    return _converted(_reach(needed), needed.tried, needed.tried.mean_spend)


def in_rounds(needed: Needed) -> Reach:
    """A budget counts as the rounds that it buys on average."""
    if isinstance(needed, RoundsNeeded):
        return _reach(needed)
    return Reach._make(one and round(one) for one in _converted(_reach(needed), needed.tried, needed.tried.mean_rounds))


def _reach(needed: Needed) -> Reach:
    horizon = needed.budget if isinstance(needed, BudgetNeeded) else needed.rounds
    return Reach(horizon, needed.low, needed.high, needed.resampled_low, needed.resampled_high)


def _converted(reach: Reach, tried: Tried, means: np.ndarray) -> Reach:
    """At the rate that holds at the answer, or else at the longest horizon that was tried."""
    anchor = reach.answer or float(tried.horizon[-1])
    mean = float(np.interp(anchor, tried.horizon, means))
    return Reach._make(one and mean * (one / anchor) for one in reach)
