"""What the benchmarks share: their options, and what every report says about the machine."""

import argparse
import os
import resource
import sys

import jax

from jaxbandit.runtime.devices import cores


def options(description, cases=None):
    """The command line's seed, and its cases if it is told how they are named."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="draws the random problems (default: 0)")
    if cases:
        parser.add_argument("cases", nargs="*", help=cases)
    given = parser.parse_intermixed_args()
    if given.seed < 0:
        parser.error("--seed must be at least 0")
    return given


def compile_afresh():
    """Keep this process, and those that it starts, from loading programs that an earlier run compiled."""
    os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"
    jax.config.update("jax_enable_compilation_cache", False)


def heading(seed=None):
    machine = f"\njax {jax.__version__} on {jax.devices()[0].device_kind}, {cores()} cores"
    return machine if seed is None else f"{machine}, seed {seed}"


def peak_megabytes(usage=None):
    """Of this process, or of the one whose resource `usage` is given."""
    usage = usage or resource.getrusage(resource.RUSAGE_SELF)
    return round(usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
