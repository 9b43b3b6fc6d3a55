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
from jaxbandit.problems.problem import Problem, check_problem, check_tolerance

# Below this error, counting is hopeless. And one try may cost this much of `Job.work`: about a quarter of a minute.
_RARE, _PATIENCE = 1e-4, 2e10
_ROUGH_ERRORS = 60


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


def rounds_needed(
    problem: Problem,
    mechanism: Mechanism,
    *,
    error: float,
    seed: int = 0,
    tolerance: float = 0.0,
    precision: float = 0.02,
    max_rounds: int | None = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> Needed:
    """The fewest rounds at which the mechanism's error is at most `error`, with a 95% interval and the mean spend.

    The error near the answer is measured to the relative `precision`. The search ends at `max_rounds`, or by default
    where one more try would take over a quarter of a minute.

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
    settings, measure = (
        replace(Settings.checked(1, seed, None, workers, progress), batch=BATCH),
        Errors(0.95, check_tolerance(tolerance)),
    )
    rough, fine = math.ceil(_ROUGH_ERRORS / target), math.ceil((1.96 / precision) ** 2 * (1 - target) / target)
    method: Any = plain.estimate
    if target < _RARE:
        try:
            importance.check_supported(problem)
            method, rough, fine = importance.estimate, 8192, math.ceil(20 / precision**2)
        except ValueError as refusal:
            if fine > 10**10:
                raise ValueError(f"an error of {target:g} is too rare to count, and {refusal}") from None

    def at(rounds: int, trials: int, method: Any = method) -> Figures:
        study = plan_study(problem, mechanism, rounds, None)
        return {"rounds": rounds} | method(study, measure, replace(settings, trials=trials)).figures[0]

    def is_enough(rounds: int) -> bool:
        # A glance will do where the error is far too high.
        return at(rounds, 512, plain.estimate)["low"] <= target and at(rounds, rough)["error"] <= target

    def not_reached(last: Figures, low: int | None) -> Needed:
        note = f"not reached: the error is still {last['error']:.2g} at {last['rounds']:,} rounds"
        return Needed(None, low, None, None, mechanism.oracle, note)

    short, long = least, least
    while not is_enough(long):
        work = plan_study(problem, mechanism, min(2 * long, most), None).jobs[0].work
        if long == most or (max_rounds is None and work * 2048 > _PATIENCE):
            return not_reached(at(long, 2048, plain.estimate), long)
        short, long = long, min(2 * long, most)
    while long > max(1.15 * short, short + 1):
        middle = round(math.sqrt(short * long))
        short, long = (short, middle) if is_enough(middle) else (middle, long)
    points = [at(rounds, max(fine, rough)) for rounds in sorted({short, long})]
    # Step outward until one end is surely too short and the other surely long enough.
    for widening in 1.1 ** np.arange(1, 9):
        if points[0]["low"] <= target and points[0]["rounds"] > least:
            points.insert(0, at(max(least, int(points[0]["rounds"] / widening)), max(fine, rough)))
        if points[-1]["high"] > target and points[-1]["rounds"] < most:
            points.append(at(min(most, math.ceil(points[-1]["rounds"] * widening)), max(fine, rough)))
    rounds, low, high = (_crossing(points, column, target) for column in ("error", "low", "high"))
    if rounds is None:
        return not_reached(points[-1], low)
    spend = float(np.interp(rounds, [one["rounds"] for one in points], [one["mean_spend"] for one in points]))
    trusted = all(point.get("reliable", True) for point in points)
    return Needed(
        rounds,
        low,
        high,
        spend,
        mechanism.oracle,
        "" if trusted else "uncertain: the importance weights could not be trusted",
    )


def _crossing(points: list[Figures], column: str, target: float) -> int | None:
    """Where a column first falls to the target. Between two points, its log is taken to be straight."""
    for before, point in zip([None, *points], points, strict=False):
        if point[column] <= target:
            if before is None or point[column] == 0:
                return (before if before and column == "low" else point)["rounds"]
            share = math.log(before[column] / target) / math.log(before[column] / point[column])
            return math.ceil(before["rounds"] + share * (point["rounds"] - before["rounds"]))
    return None
