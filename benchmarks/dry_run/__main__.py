"""Print, as CSV, what one chunk of each case would ask of an H100. Nothing runs on a card."""

import argparse
import sys

import jax

from benchmarks.cases import CASES
from benchmarks.dry_run import built_ins, chunk
from jaxbandit.checks import look_up
from jaxbandit.runtime.jobs import make_jobs

HEADLINES = ["rcb-10", "rcb-10-sweep", "rcb-50", "rcb-beta-10", "se-10", "auto-10", "m-ucb-10", "bts-10"]


def studies():
    """Each case's last study of a single value, and as `name-sweep` its sweep if it has one."""
    return {
        name + "-sweep" * bool(contender.study[1].swept): contender.study
        for name, contenders in CASES.items()
        for contender in contenders
        if contender.study
    }


def report(chosen):
    print(
        f"Compiled for an H100 by jax {jax.__version__}. Loops of unknown length and branches are counted on the CPU, "
        f"in a tile of about {chunk.NARROW_LANES:,} lanes. Those that wait for the slowest trial go on longer "
        "in a full one.",
        file=sys.stderr,
    )
    print("case,launches,waits,bytes_per_pull,scratch_mb", flush=True)
    for name, study in chosen.items():
        (job,) = make_jobs(*study)
        found = chunk.totals(job)
        print(f"{name},{found.launches},{found.waits},{found.bytes_per_pull:.2f},{found.scratch_mb:.1f}", flush=True)
        print(
            f"{name}: {found.seconds:.1f} s to compile, {found.lanes:,} lanes, {found.steps:,} steps, "
            f"{found.steps / found.waits:,.1f} steps for each wait",
            file=sys.stderr,
        )


def main():
    parser = argparse.ArgumentParser("scripts/gpu --dry-run", description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"cases of scripts/bench; by default {', '.join(HEADLINES)}")
    parser.add_argument(
        "--built-ins",
        nargs="*",
        metavar="WORD",
        help="check only that every built-in program compiles, or those with such a word in their names",
    )
    options = parser.parse_args()
    if options.built_ins is not None:
        sys.exit(built_ins.check(options.built_ins))
    try:
        chosen = {name: look_up("case", name, studies()) for name in options.cases or HEADLINES}
    except ValueError as error:
        parser.error(str(error))
    report(chosen)


if __name__ == "__main__":
    main()
