"""Memory and mappings while one process studies many different logs, on Linux: `python -m benchmarks.many_logs [N]`."""

import re
import sys
import time
import warnings
from pathlib import Path

import jax
import numpy as np
import pandas as pd

import jaxbandit as jb
from benchmarks.report import compile_afresh

_ARMS = (2, 3, 5)
_FEWEST_ROWS, _MOST_ROWS = 20, 200_000


def made_up_log(rng: np.random.Generator) -> jb.Problem:
    """In half of the logs, one arm has only two rows."""
    arms, rows = rng.choice(_ARMS), int(_FEWEST_ROWS * (_MOST_ROWS / _FEWEST_ROWS) ** rng.random())
    arm = np.r_[np.repeat(np.arange(arms), 2), rng.integers(rng.integers(2), arms, rows - 2 * arms)]
    spend = 0.01 + rng.gamma(2, 1.5, rows).round(2)
    clicks = 1 + rng.poisson(spend * rng.uniform(0.5, 1.5, arms)[arm])
    log = pd.DataFrame({"arm": arm, "clicks": clicks, "spend": spend})
    return jb.read_log(log, arm="arm", reward="clicks", cost="spend")


def resident_megabytes() -> int:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[0]) // 1024


def mappings() -> int:
    return Path("/proc/self/maps").read_text().count("\n")


def main(logs: int) -> None:
    rng, began, events = np.random.default_rng(0), time.perf_counter(), list[str]()
    jax.monitoring.register_event_duration_secs_listener(lambda event, *_, **__: events.append(event))
    warnings.simplefilter("ignore")  # Short logs draw warnings about their figures.
    print("logs  seconds  compilations     MB  mappings")
    for done in range(1, logs + 1):
        problem = made_up_log(rng)
        jb.error_probability(problem, jb.Uniform(), rounds=100, trials=200)
        jb.regret(problem, jb.RatioUCB(), budget=100, trials=200)
        if done == 1 or done % 25 == 0:
            seconds, compilations = time.perf_counter() - began, sum("backend_compile" in event for event in events)
            print(f"{done:4}{seconds:9.0f}{compilations:14}{resident_megabytes():7}{mappings():10}", flush=True)


if __name__ == "__main__":
    compile_afresh()
    main(int(sys.argv[1]) if sys.argv[1:] else 500)
