"""Run a job at each stated limit, and try the next value, each in a fresh process under caps on memory and time."""

import multiprocessing
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from unittest import mock

import numpy as np

import jaxbandit as jb
from benchmarks.report import compile_afresh, heading, peak_megabytes
from jaxbandit.results.text import aligned
from jaxbandit.runtime.workers.ledger import Ledger

_BYTES, _CPU_SECONDS = 6 * 2**30, 600
TWO = jb.Problem(jb.Bernoulli([0.5, 0.4]), jb.Constant([0.5, 1]))


def arms(mechanism, n):
    result = jb.error_probability(jb.catalog.random(n), mechanism, rounds=2 * n, trials=32)
    assert n < result.pulls.sum() <= 2 * n


def rounds(n):
    runs = jb.simulate(TWO, jb.RCB(), rounds=n, trials=1)
    assert int(runs.pulls.sum()) == n


def budget(n):
    problem = jb.Problem(jb.Bernoulli([0.5, 0.4]), jb.Constant([0.5, 0.5]))
    assert abs(jb.regret(problem, jb.Uniform(), budget=n / 2, trials=1).records[0]["mean_rounds"] - n) <= 1


def sums(n):
    """Real values, added pull by pull. Each arm has one value, but it is sampled as a random law."""
    law = jb.Discrete([0.1, 0.7], np.eye(2))
    runs = jb.simulate(jb.Problem(law, jb.Constant([1, 1])), jb.RCB(alpha=10**6), rounds=n, trials=1)
    pulls = np.asarray(runs.pulls, np.int64)
    assert pulls.sum() == n
    np.testing.assert_allclose(runs.reward_sum, pulls * [0.1, 0.7], rtol=1e-6)


def trials(n):
    """All of them would take days, so this runs the last million, as if resuming."""
    with mock.patch.object(Ledger, "missing", lambda self, group, wanted: [wanted[-(10**6) :]]):
        assert jb.error_probability(TWO, jb.Uniform(), rounds=10, trials=n).records[0]["trials"] == 10**6


def rows(n):
    assert len(jb.error_probability(TWO, jb.RCB(eta=np.arange(n) + 1), rounds=100, trials=100).table) == n


def simulated(n):
    assert jb.simulate(jb.catalog.xia2016(), jb.Uniform(), rounds=100, trials=-(-n // 10)).pulls.size == n


def logged(n):
    with tempfile.TemporaryDirectory() as folder:
        with open(path := os.path.join(folder, "log.csv"), "w") as file:
            file.write("arm,reward,cost\n" + "a,1,2\nb,3,4\n" * (n // 2) + "a,1,2\n" * (n % 2))
        problem = jb.read_log(path, arm="arm", reward="reward", cost="cost")
    assert jb.error_probability(problem, jb.Uniform(), rounds=100).records[0]["error"] == 0


def probabilities(n):
    """Of a Discrete law with 50,000 values."""
    arms = -(-n // 50_000)
    law = jb.Discrete(np.arange(50_000), np.broadcast_to(1 / 50_000, (arms, 50_000)))
    assert jb.error_probability(jb.Problem(law), jb.Uniform(), rounds=arms, trials=32).pulls.sum() == arms


def seed(n):
    assert jb.simulate(TWO, jb.Uniform(), rounds=10, seed=n).ok.all()


LIMITS = {
    **{f"arms, {one.name}": (10_000, partial(arms, one)) for one in (jb.RCB(), jb.SuccessiveElimination(), jb.MUCB())},
    "rounds": (10**9, rounds),
    "budget": (10**9, budget),
    "sums": (4 * 10**8, sums),
    "trials": (10**12, trials),
    "rows": (100_000, rows),
    "simulate": (10**8, simulated),
    "log": (10**7, logged),
    "probabilities": (10**8, probabilities),
    "seed": (2**32 - 1, seed),
}


def attempt(name):
    for kind, cap in ((resource.RLIMIT_DATA, _BYTES), (resource.RLIMIT_CPU, _CPU_SECONDS)):
        resource.setrlimit(kind, (cap, cap))
    (limit, run), start = LIMITS[name], time.perf_counter()
    run(limit)
    record = {"limit": name, "at": limit, "seconds": round(time.perf_counter() - start, 1), "peak MB": peak_megabytes()}
    if name == "sums":
        return record | {"refusal s": None}
    start = time.perf_counter()
    try:
        run(limit + 1)
    except ValueError:
        return record | {"refusal s": round(time.perf_counter() - start, 2)}
    raise AssertionError(f"{name}: {limit + 1:,} was not refused")


if __name__ == "__main__":
    compile_afresh()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        records = []
        for name in [name for name in LIMITS if name.startswith(tuple(sys.argv[1:] or [""]))]:
            records.append(pool.submit(attempt, name).result())
            print(*records[-1].values(), file=sys.stderr, flush=True)
    print(heading())
    print(aligned(records))
