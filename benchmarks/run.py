"""Time each case's contenders, one at a time, each in a fresh process. Fail if their estimates disagree."""

import fnmatch
import math
import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import jax

from benchmarks.cases import CASES, random_cases
from benchmarks.report import compile_afresh, heading, options, peak_megabytes
from jaxbandit.checks import look_up
from jaxbandit.results.text import aligned


def measure(case, place, seed):
    contender, seconds = (CASES | random_cases(seed))[case][place], []
    # An accelerator needs a larger job to fill it.
    trials = contender.trials * (50 if contender.study and jax.default_backend() != "cpu" else 1)
    # The best of up to three runs; a baseline that takes long and compiles nothing runs once.
    while len(seconds) < 3 and (sum(seconds) < 4 or len(seconds) < 1 + contender.compiles):
        start = time.perf_counter()
        *estimate, pulls = contender.run(trials, seed=place)
        seconds.append(time.perf_counter() - start)
    speed = trials * pulls / min(seconds)
    return speed, seconds[0] - min(seconds) if contender.compiles else None, peak_megabytes(), estimate


def agree(first, second):
    """Of two estimates, each with its standard error. Where every trial is alike, only rounding parts them."""
    return abs(first[0] - second[0]) <= 4 * math.hypot(first[1], second[1]) + 1e-6 * first[0]


def matching(name):
    return fnmatch.filter(CASES, name) or [look_up("case", name, {case: case for case in CASES})]


def main(names, seed):
    records, disagreements = [], []
    cases = [case for name in names or ["*"] for case in matching(name)]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for case in cases:
            print(case, end=" ", file=sys.stderr, flush=True)
            measured = [pool.submit(measure, case, place, seed).result() for place in range(len(CASES[case]))]
            ours, _, _, expected = measured[0]
            for contender, (speed, compiling, megabytes, (estimate, stderr)) in zip(CASES[case], measured, strict=True):
                if not agree(expected, (estimate, stderr)):
                    disagreements.append(f"{case}: {contender.name}")
                records.append(
                    {
                        "case": case,
                        "contender": contender.name,
                        "million pulls/s": float(f"{speed / 1e6:.3g}"),
                        "time ratio": f"{ours / speed:.2f}",
                        "compile s": compiling and round(compiling, 1),
                        "peak MB": megabytes,
                        "estimate": f"{estimate:.4g} ± {stderr:.1g}",
                    }
                )
    print(heading(seed))
    print(aligned(records))
    if disagreements:
        sys.exit(f"More than 4 standard errors from jaxbandit: {', '.join(disagreements)}")
    print("All estimates agree within 4 standard errors.")


if __name__ == "__main__":
    given = options(__doc__, "names such as rcb-10, or patterns such as '*-close'; by default, all")
    compile_afresh()
    main(given.cases, given.seed)
