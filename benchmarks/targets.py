"""The project's targets for speed, as ratios from one run. Fail if an estimate disagrees with Numba's."""

import sys
import time

from benchmarks import studies
from benchmarks.cases import INDEX_POLICIES, random_cases
from benchmarks.report import compile_afresh, heading, options
from benchmarks.run import agree
from jaxbandit.results.text import aligned


def over_numba(contenders):
    """The ratio of their speeds, and whether their estimates agree. They take turns, and each best run counts."""
    speeds, estimates = [0, 0], [None, None]
    for place in (0, 1, 0, 1, 0, 1):
        contender, start = contenders[place], time.perf_counter()
        *estimates[place], pulls = contender.run(contender.trials, seed=place)
        speeds[place] = max(speeds[place], contender.trials * pulls / (time.perf_counter() - start))
    return speeds[0] / speeds[1], agree(*estimates)


def row(case, ratios, bound, target):
    """`ratios` has one for each of the row's cases, and all must meet the target."""
    least, most = (f"{extreme(ratios):.2f}" for extreme in (min, max))
    is_met = max(ratios) <= target if bound == "at most" else min(ratios) >= target
    return {
        "case": case,
        "ratio": least if least == most else f"{least} to {most}",
        "target": f"{bound} {target}",
        "met": "yes" if is_met else "no",
    }


def main(seed):
    timings, ratios, disagreements = studies.small_studies(seed), {}, []
    for case, contenders in random_cases(seed).items():
        ratios[case], agrees = over_numba(contenders)
        disagreements += [] if agrees else [case]
        print(f"{case} {ratios[case]:.2f}", file=sys.stderr, flush=True)

    def times(name, other="import jax"):
        return [timings[name].seconds / timings[other].seconds]

    def speeds(*names):
        return [ratio for case, ratio in ratios.items() if case.startswith(names)]

    many = times("300 x 2, second call", "1 x 600, second call")
    records = [
        row("a small error, over import jax", times("error"), "at most", 3),
        row("the same again, on another problem", times("error, again"), "at most", 1.8),
        row("300 problems x 2 trials, over 1 x 600", many, "at most", 2),
        row("plan on a log, over import jax", times("plan"), "at most", 12),
        row("RCB's speed over Numba's", speeds("rcb"), "at least", 12),
        row("the ln t policies' over Numba's", speeds(*INDEX_POLICIES), "at least", 2.5),
        row("Thompson sampling's over Numba's", speeds("bts"), "at least", 6),
        {"case": "the grid's worst over NumPy's", "ratio": "scripts/bench grid", "target": "at least 4", "met": None},
    ]
    print(heading(seed))
    print(aligned(records))
    print(f"The studies' peak memory is {max(timing.megabytes for timing in timings.values())} MB.")
    if disagreements:
        sys.exit(f"More than 4 standard errors from Numba: {', '.join(disagreements)}")


if __name__ == "__main__":
    given = options(__doc__)
    compile_afresh()
    main(given.seed)
