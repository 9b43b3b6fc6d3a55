"""`rounds_needed`: how long an experiment must be."""

from dataclasses import dataclass, replace

import numpy as np

from jaxbandit import checks
from jaxbandit.estimate.measures.errors import Errors
from jaxbandit.mechanisms.base import Mechanism, check_mechanism_type
from jaxbandit.planning.crossing import Search
from jaxbandit.planning.curve import Curve
from jaxbandit.planning.resampling import rounds_on_resampled
from jaxbandit.problems import bootstrap
from jaxbandit.problems.problem import Problem, check_problem, check_tolerance
from jaxbandit.runtime.devices import Device
from jaxbandit.runtime.settings import Settings

# A resampled log may all but tie, so its search ends at this many times the log's own answer.
_FURTHEST = 16
# A log's own noise commonly moves the answer by a factor of two. The coarser precision adds about 5% to that, and
# needs a twenty-fifth of the trials.
_PRECISION, _LOGS_PRECISION = 0.02, 0.1
# Tiles come in this width, and two such chunks hold a rough try at the usual target with little to spare.
_CHUNK = 672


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
    precision: float | None = None,
    max_rounds: int | None = None,
    resamples: int = 10,
    device: Device = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> Needed:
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
    problem, mechanism = check_problem(problem), check_mechanism_type(mechanism)
    is_log = bootstrap.row_counts(problem) is not None
    if precision is None:
        precision = _LOGS_PRECISION if is_log else _PRECISION
    target, precision = checks.share("error", error, "0.05"), checks.share("precision", precision, "0.02")
    if mechanism.swept:
        raise ValueError(f"give one value at a time, not the sweep {mechanism!r}")
    least = mechanism.least_rounds(problem.arms)
    most = checks.MAX_ROUNDS if max_rounds is None else checks.whole("max_rounds", max_rounds, least, checks.MAX_ROUNDS)
    settings = replace(Settings.checked(1, seed, None, workers, progress, device=device), batch=_CHUNK)
    measure, resamples = Errors(0.95, check_tolerance(tolerance)), checks.whole("resamples", resamples, 0, 1000)
    curve = Curve(problem, mechanism, target, measure, settings)
    found = Search(curve, most, impatient=max_rounds is None).fine(precision)
    horizons, spends = np.transpose([(point.rounds, point.mean_spend) for point in curve.points])
    spend = None if found.rounds is None else float(np.interp(found.rounds, horizons, spends))
    needed = Needed(found.rounds, found.low, found.high, spend, mechanism.oracle, found.note)
    if not is_log:
        return needed
    notes = [needed.note, bootstrap.doubt(bootstrap.summary(problem, settings.seed))]
    if resamples and needed.rounds is not None:
        others = rounds_on_resampled(curve, resamples, min(most, max(_FURTHEST * needed.rounds, 10_000)))
        reached = [needed.rounds, *filter(None, others)]
        needed = replace(needed, resampled_low=min(reached), resampled_high=None if None in others else max(reached))
        if None in others:
            notes.append(f"{others.count(None)} of {resamples} resampled logs tie, or need too many rounds to find")
    return replace(needed, note="; ".join(note.removesuffix(".") for note in notes if note))
