"""The one search behind `rounds_needed` and `budget_needed`: its checks, its notes, and a log's own noise."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from jaxbandit import checks
from jaxbandit.estimate.measures.errors import Errors
from jaxbandit.mechanisms.base import Mechanism, check_mechanism_type
from jaxbandit.planning.axis import Axis
from jaxbandit.planning.crossing import Search
from jaxbandit.planning.curve import Curve, study_at
from jaxbandit.planning.resampling import spread_over_resampled
from jaxbandit.problems import bootstrap
from jaxbandit.problems.laws import Counted
from jaxbandit.problems.problem import Problem, check_problem, check_tolerance
from jaxbandit.runtime.settings import Settings
from jaxbandit.runtime.workers.chunks import run_here
from jaxbandit.runtime.workers.ledger import Ledger

# A resampled log may all but tie, so its search ends at this many times the log's own answer, or this many rounds.
_FURTHEST, _FURTHEST_ROUNDS = 16, 10_000
# A log's own noise commonly moves the answer by a factor of two. The coarser precision adds about 5% to that, and
# needs a twenty-fifth of the trials.
_PRECISION, _LOGS_PRECISION = 0.02, 0.1
# Tiles come in these widths. A coarse search is mostly glances, and two narrow chunks hold one with little to spare.
_CHUNK, _NARROW_CHUNK, _COARSE = 1056, 352, 0.05


@dataclass(frozen=True)
class Tried:
    """The errors that a search measured on its way. Each array has an entry for each horizon, shortest first."""

    mechanism: str
    kind: str  # of horizon
    target: float
    has_costs: bool
    horizon: np.ndarray  # in rounds, or in money
    error: np.ndarray
    low: np.ndarray
    high: np.ndarray
    mean_rounds: np.ndarray
    mean_spend: np.ndarray

    def at(self, horizon: float | None, column: np.ndarray) -> float | None:
        return None if horizon is None else float(np.interp(horizon, self.horizon, column))


class Found(NamedTuple):
    """The horizons are in rounds, or in money."""

    horizon: float | None
    low: float | None
    high: float | None
    resampled_low: float | None
    resampled_high: float | None
    note: str
    tried: Tried


def has_costs(problem: Problem) -> bool:
    """False if every pull costs 1, so that money would only be another word for rounds."""
    return not ((problem.cost.mean == 1) & (problem.cost.largest == 1)).all()


def can_search(problem: Problem, mechanism: Mechanism, kind: str) -> bool:
    """Whether the mechanism accepts this kind of horizon on this problem."""
    with suppress(ValueError, TypeError):
        axis = Axis.of(problem, kind)
        study_at(problem, mechanism, axis, _least(problem, mechanism, axis))
        return True
    return False


class Inquiry(NamedTuple):
    """A search that has passed its checks, and has done no work yet."""

    search: Search
    precision: float
    resamples: int


def inquiry(
    problem: Problem,
    mechanism: Mechanism,
    kind: str,
    limit: float | None,
    error: float,
    tolerance: float,
    precision: float | None,
    resamples: int,
    settings: Settings,
) -> Inquiry:
    """For the horizon of this kind from which the error stays under a target. `limit` is the user's, if any."""
    problem, mechanism = check_problem(problem), check_mechanism_type(mechanism)
    if precision is None:
        precision = _LOGS_PRECISION if _is_log(problem) else _PRECISION
    target, precision = checks.share("error", error, "0.05"), checks.share("precision", precision, "0.02")
    measure, resamples = Errors(0.95, check_tolerance(tolerance)), checks.whole("resamples", resamples, 0, 1000)
    if mechanism.swept:
        raise ValueError(f"give one value at a time, not the sweep {mechanism!r}")
    axis = Axis.of(problem, kind)
    least = _least(problem, mechanism, axis)
    settings = replace(settings, batch=_NARROW_CHUNK if precision > _COARSE else _CHUNK, always_pauses=True)
    curve = Curve(problem, mechanism, axis, target, measure, settings)
    _check_accepted(curve, least)
    most = axis.limit if limit is None else _checked_limit(axis, limit, least)
    return Inquiry(Search(curve, least, most, impatient=limit is None), precision, resamples)


def compile_together(inquiries: list[Inquiry]) -> None:
    """Run one chunk for each, and keep nothing. Their programs then compile side by side, and not in turn."""
    curves = [(one.search.curve, one.search.least) for one in inquiries]
    jobs = [study_at(curve.problem, curve.mechanism, curve.axis, least).jobs for curve, least in curves]
    settings = replace(curves[0][0].settings, progress=False)
    run_here(jobs, range(_NARROW_CHUNK), settings, lambda bundle, *_: [{} for _ in bundle], Ledger(len(jobs)))


def find(inquiry: Inquiry) -> Found:
    search, precision, resamples = inquiry
    curve, axis = search.curve, search.curve.axis
    answer, low, high, note = search.fine(precision)
    notes, resampled_low, resampled_high = [note], None, None
    if is_log := _is_log(curve.problem):
        notes += [bootstrap.doubt(bootstrap.summary(curve.problem, curve.settings.seed)), _scatter(curve.problem)]
    if is_log and resamples and answer is not None:
        furthest = min(search.most, max(_FURTHEST * answer, _FURTHEST_ROUNDS * axis.sweep // curve.problem.arms))
        spread = spread_over_resampled(replace(search, most=furthest, impatient=True), answer, resamples)
        resampled_low, resampled_high = spread.least, None if spread.unanswered else spread.most
        if spread.unanswered:
            too_much = "too many rounds" if axis.kind == "rounds" else "too large a budget"
            rest = f"; the rest need at most {axis.in_words(spread.most)}" * (spread.unanswered < resamples)
            notes.append(f"{spread.unanswered} of {resamples} resampled logs tie, or need {too_much} to find{rest}")
    amounts = (units and axis.amount(units) for units in (answer, low, high, resampled_low, resampled_high))
    return Found._make((*amounts, "; ".join(note.removesuffix(".") for note in notes if note), _tried(curve)))


def _is_log(problem: Problem) -> bool:
    return bootstrap.row_counts(problem) is not None


def _scatter(log: Problem) -> str:
    """A simulation makes counted pulls independent, which the log may show that they are not."""
    effects = log.reward.design_effects if isinstance(log.reward, Counted) else None
    if effects is None or (effects == 1).all():
        return ""
    return (
        "an arm's rows differ more than independent pulls would, as when rates move from day to day, "
        "so a real test may need more than this"
    )


def _least(problem: Problem, mechanism: Mechanism, axis: Axis) -> int:
    """The fewest rounds that the mechanism can work with, or what they cost if the arms take turns."""
    return math.ceil(mechanism.least_rounds(problem.arms) * axis.sweep / problem.arms)


def _check_accepted(curve: Curve, least: int) -> None:
    """A mechanism that would accept the other kind of horizon is sent there."""
    kind, other, mean = ("budget", "rounds", "spend") if curve.axis.kind == "budget" else ("rounds", "budget", "rounds")
    if kind == "budget" and least > curve.axis.limit:
        raise ValueError(
            "the costs are so far apart that a budget for one pull of each arm would buy over "
            f"{checks.MAX_ROUNDS:,} pulls of the cheapest; use rounds_needed"
        )
    try:
        curve.can_resolve(least)
    except (ValueError, TypeError) as refusal:
        if not can_search(curve.problem, curve.mechanism, other):
            raise
        advice = f"use {other}_needed, which gives its mean {mean} too"
        if f"plans by {other}" in str(refusal):
            raise ValueError(f"{curve.mechanism!r} plans by {other}, so {advice}") from None
        refusal.add_note(f"{curve.mechanism.name} does run with {other}=, so you could {advice}")
        raise


def _checked_limit(axis: Axis, limit: float, least: int) -> int:
    if axis.kind == "rounds":
        return checks.whole("max_rounds", limit, least, axis.limit)
    if (most := axis.units_within(checks.positive("max_budget", limit))) < least:
        raise ValueError(f"max_budget must be at least {axis.amount(least):g}, to try every arm, not {limit:g}")
    return most


def _tried(curve: Curve) -> Tried:
    names = "error", "low", "high", "mean_rounds", "mean_spend"
    columns = {name: np.array([getattr(point, name) for point in curve.points]) for name in names}
    horizon = np.array([curve.axis.amount(point.horizon) for point in curve.points])
    title = curve.mechanism.label or repr(curve.mechanism).removesuffix("()")
    return Tried(title, curve.axis.kind, curve.target, has_costs(curve.problem), horizon, **columns)
