"""The rough answers for other logs that the same arms might have given, searched for side by side."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from jaxbandit.planning.crossing import Search
from jaxbandit.planning.curve import Curve, Try, Unmeasured, run_tries


def rounds_on_resampled(curve: Curve, count: int, most: int) -> list[int | None]:
    """One answer for each of `count` logs, in no particular order. None stands for a log that has none."""
    rng, answers = np.random.default_rng(curve.settings.seed), list[int | None]()
    searches = [search for _ in range(count) if (search := _search_on_resampled(curve, rng, most))]
    while searches:
        # A search remembers nothing but its curve. So it can start again each time, and go on to its next try.
        waiting: list[tuple[Search, Try]] = []
        for search in searches:
            try:
                answers.append(search.rough().rounds)
            except Unmeasured as wanted:
                waiting.append((search, wanted.args[0]))
            except ValueError:
                continue
        searches = [search for search, _ in waiting]
        try:
            run_tries([wanted for _, wanted in waiting])
        except ValueError:
            # Each goes on alone, so that a log on which the mechanism fails costs only its own answer.
            for search in searches:
                search.curve.waits = False
    return answers + [None] * (count - len(answers))


def _search_on_resampled(curve: Curve, rng: np.random.Generator, most: int) -> Search | None:
    # A copy can be refused where the log itself was not, as when it has lost all of an arm's costs.
    with suppress(ValueError):
        log = curve.problem.resampled(rng)
        # Leaders that tie would both count as correct, so that the hardest log would pass for the easiest.
        if curve.measure.tolerance or log.correct().sum() <= curve.problem.correct().sum():
            return Search(replace(curve, problem=log, waits=True), most, impatient=True)
    return None
