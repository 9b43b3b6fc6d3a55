"""`rounds_needed`: how long an experiment must be."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jaxbandit import checks
from jaxbandit.engine.jobs import check_mechanism
from jaxbandit.estimate import importance, plain
from jaxbandit.estimate.measures import Errors, Figures
from jaxbandit.estimate.settings import BATCH, Settings
from jaxbandit.estimate.study import plan_study
from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.problems import bootstrap
from jaxbandit.problems.problem import Problem, check_problem, check_tolerance

# What one try may cost, in `Job.work`'s units: about a quarter of a minute on two cores.
_PATIENCE = 2e10
_ROUGH_ERRORS, _FEWEST_TRIALS = 60, 2048
_FURTHEST = 16  # times the log's own answer, for a resampled log


@dataclass(frozen=True)
class Needed:
    """What `rounds_needed` found. If the target was not reached, `rounds` is None and `note` says how far it got."""

    rounds: int | None
    low: int | None
    high: int | None
    mean_spend: float | None
    oracle: bool
    """Whether the mechanism used the true problem, so that no real experiment could follow it."""
    note: str = ""
    resampled_low: int | None = None
    resampled_high: int | None = None
    """For a log: the least and the most rounds over resampled logs. None at the top means too many to find."""


def rounds_needed(
    problem: Problem,
    mechanism: Mechanism,
    *,
    error: float,
    seed: int = 0,
    tolerance: float = 0.0,
    precision: float = 0.02,
    max_rounds: int | None = None,
    resamples: int = 10,
    workers: int | None = None,
    progress: bool | None = None,
) -> Needed:
    """The fewest rounds at which the mechanism's error is at most `error`, with a 95% interval and the mean spend.

    The error near the answer is measured to the relative `precision`, or as well as a quarter of a minute for each
    horizon allows. The search ends at `max_rounds`, or by default where even a rough try would take that long.
    A log is only a sample, so the search is repeated, roughly, on `resamples` resampled logs.

    >>> import jaxbandit as jb
    >>> needed = rounds_needed(jb.catalog.xia2016(), jb.SuccessiveElimination(), error=0.05)
    >>> round(needed.rounds, -4)
    30000
    """
    problem, mechanism = check_problem(problem), check_mechanism(mechanism)
    target, precision = checks.share("error", error, "0.05"), checks.share("precision", precision, "0.02")
    if mechanism.swept:
        raise ValueError(f"give one value at a time, not the sweep {mechanism!r}")
    least = mechanism.least_rounds(problem.arms)
    most = checks.MAX_ROUNDS if max_rounds is None else checks.whole("max_rounds", max_rounds, least, checks.MAX_ROUNDS)
    settings = replace(Settings.checked(1, seed, None, workers, progress), batch=BATCH)
    measure, resamples = Errors(0.95, check_tolerance(tolerance)), checks.whole("resamples", resamples, 0, 1000)
    needed = _search(problem, mechanism, target, precision, most, max_rounds is None, measure, settings)
    if not (rows := bootstrap.rows_of(problem)):
        return needed
    notes = [needed.note, bootstrap.doubt(bootstrap.summary(problem, settings.seed))]
    if not resamples or needed.rounds is None:
        return replace(needed, note=" ".join(filter(None, notes)))
    rng, most = np.random.default_rng(settings.seed), min(most, max(_FURTHEST * needed.rounds, 10_000))
    logs = (bootstrap.resampled(problem, rows, rng) for _ in range(resamples))
    found = [_search(log, mechanism, target, None, most, True, measure, settings).rounds for log in logs]
    reached = [needed.rounds, *filter(None, found)]
    notes += [f"{found.count(None)} of {resamples} resampled logs need too many rounds to find"] * (None in found)
    return replace(
        needed,
        note=" ".join(filter(None, notes)),
        resampled_low=min(reached),
        resampled_high=None if None in found else max(reached),
    )


def _search(
    problem: Problem,
    mechanism: Mechanism,
    target: float,
    precision: float | None,
    most: int,
    impatient: bool,
    measure: Errors,
    settings: Settings,
) -> Needed:
    """Without a `precision`, only to within a seventh or so."""
    least = mechanism.least_rounds(problem.arms)
    try:
        importance.check_supported(problem)
        can_weigh = True
    except ValueError:
        can_weigh = False

    def affordable(rounds: int) -> float:
        return _PATIENCE / plan_study(problem, mechanism, rounds, None).jobs[0].work

    def at(rounds: int, errors: float) -> Figures:
        """The figures at a horizon, as precise as counting that many errors at the target would make them."""
        method: Any = plain
        wanted, most_trials = errors / target, max(affordable(rounds), _FEWEST_TRIALS)
        if can_weigh and target < 0.01 and wanted > min(most_trials, 10**7):
            method, wanted = importance, max(5 * errors, 4 * _FEWEST_TRIALS)
        elif most_trials * target < 10 <= errors:
            raise ValueError(
                f"an error of {target:g} is too rare to count at {rounds:,} rounds, and importance sampling cannot "
                "be used on this problem; give a larger error"
            )
        trials = replace(settings, trials=math.ceil(min(wanted, most_trials)))
        figures = method.estimate(plan_study(problem, mechanism, rounds, None), measure, trials).figures[0]
        return figures | {"rounds": rounds, "hurried": wanted > most_trials}

    def is_enough(rounds: int) -> bool:
        # A glance will do where the error is far too high.
        return at(rounds, 512 * target)["low"] <= target and at(rounds, _ROUGH_ERRORS)["error"] <= target

    def not_reached(last: Figures, low: int | None) -> Needed:
        note = f"not reached: the error is still {last['error']:.2g} at {last['rounds']:,} rounds"
        return Needed(None, low, None, None, mechanism.oracle, note)

    short, long = least, least
    while not is_enough(long):
        if long == most or (impatient and affordable(min(2 * long, most)) < _FEWEST_TRIALS):
            return not_reached(at(long, _FEWEST_TRIALS * target), long)
        short, long = long, min(2 * long, most)
    while long > max(1.15 * short, short + 1):
        middle = round(math.sqrt(short * long))
        short, long = (short, middle) if is_enough(middle) else (middle, long)
    if precision is None:
        return Needed(long, short, None, None, mechanism.oracle)
    fine = max((1.96 / precision) ** 2 * (1 - target), _ROUGH_ERRORS)
    points = [at(rounds, fine) for rounds in sorted({short, long})]
    # Step outward until one end is surely too short and the other surely long enough.
    for widening in 1.1 ** np.arange(1, 9):
        if points[0]["low"] <= target and points[0]["rounds"] > least:
            points.insert(0, at(max(least, int(points[0]["rounds"] / widening)), fine))
        if points[-1]["high"] > target and points[-1]["rounds"] < most:
            points.append(at(min(most, math.ceil(points[-1]["rounds"] * widening)), fine))
    # Over a few sweeps the error is a staircase, so there the estimate is checked, not interpolated.
    while (rounds := _crossing(points, "error", target)) and rounds < 20 * problem.arms:
        if rounds in (point["rounds"] for point in points):
            break
        points = sorted([*points, at(rounds, fine)], key=lambda point: point["rounds"])
    low, high = (_crossing(points, column, target) for column in ("low", "high"))
    low, high = low and max(least, low - problem.arms), high and high + problem.arms
    if rounds is None:
        return not_reached(points[-1], low)
    spend = float(np.interp(rounds, [one["rounds"] for one in points], [one["mean_spend"] for one in points]))
    note = "the interval is wider than asked, to save time" if any(point["hurried"] for point in points) else ""
    if not all(point.get("reliable", True) for point in points):
        note = "uncertain: the importance weights could not be trusted"
    return Needed(rounds, low, high, spend, mechanism.oracle, note)


def _crossing(points: list[Figures], column: str, target: float) -> int | None:
    """Where a column first falls to the target. Between two points, its log is taken to be straight."""
    for before, point in zip([None, *points], points, strict=False):
        if point[column] <= target:
            if before is None or point[column] == 0:
                return (before if before and column == "low" else point)["rounds"]
            share = math.log(before[column] / target) / math.log(before[column] / point[column])
            return math.ceil(before["rounds"] + share * (point["rounds"] - before["rounds"]))
    return None
