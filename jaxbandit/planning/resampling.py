"""How far the answer moves over other logs that the same arms might have given.

Only the least and the most are wanted. So each log is tried at the log's own answer, and then searched only if it would
widen the range so far, which few do.
"""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jaxbandit.planning.crossing import Search


class Spread(NamedTuple):
    """The rough horizons that the logs with an answer need, in the units of the axis."""

    least: int
    most: int
    unanswered: int  # how many logs tie, or need more than the search could try


def spread_over_resampled(like: Search, answer: int, count: int) -> Spread:
    """Each log's search is `like` the one that is given, whose log needs the horizon `answer`."""
    curve = like.curve
    rng, by_error = np.random.default_rng(curve.settings.seed), list[tuple[float, Search]]()
    # A copy can be refused where the log itself was not, as when it has lost all of an arm's costs.
    for _ in range(count):
        with suppress(ValueError):
            log = curve.problem.resampled(rng)
            # Leaders that tie would both count as correct, so that the hardest log would pass for the easiest.
            if curve.measure.tolerance or log.correct().sum() <= curve.problem.correct().sum():
                search = replace(like, curve=replace(curve, problem=log))
                by_error.append((search.glance(answer).error, search))
    easiest_first = [search for _, search in sorted(by_error, key=lambda pair: pair[0])]
    least, most, answered, easier = answer, answer, 0, list[Search]()
    for search in reversed(easiest_first):
        with suppress(ValueError):
            if search.stays_low_from(answer):
                easier.append(search)
            elif (needed := search.rough(start=most)) is None:
                continue
            else:
                most = needed
            answered += 1
    for search in reversed(easier):
        with suppress(ValueError):
            least = search.earliest(least)
    return Spread(least, most, count - answered)
