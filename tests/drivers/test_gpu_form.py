"""The GPU's form of each driver, run on the CPU, against the CPU's form."""

from functools import partial
from typing import NamedTuple

import jax
import numpy as np
import pytest
from jax import lax
from jax.extend.core import Literal

import jaxbandit as jb
from jaxbandit.drivers.base import BLOCK
from jaxbandit.runtime import programs
from jaxbandit.runtime.jobs import make_jobs
from jaxbandit.runtime.runner import Runner
from tests.helpers import Clockwork, as_on_a_gpu, assert_same_runs, reference_problem, slow_except

TINY, SMOOTH = reference_problem("tiny"), reference_problem("tiny", "beta", "beta")
TEN, TEN_SMOOTH = jb.catalog.xia2016(), jb.catalog.xia2016(family="beta")
FEW_OUTCOMES = jb.Problem(jb.Discrete([0, 0.3, 1], [[0.5, 0.25, 0.25], [0.5, 0.24, 0.26]] * 2), jb.Constant([0.5] * 4))
MANY_TIES = jb.Problem(jb.Bernoulli([0.5] * 66))
LOG = jb.Problem.from_samples(np.arange(4).repeat(100), *np.random.default_rng(0).uniform(0.1, 1, (2, 400)))


class Case(NamedTuple):
    problem: jb.Problem
    mechanism: jb.Mechanism
    kind: str
    horizons: list[float]
    runs_on: str  # the driver, and its way of adding pulls

    def job(self):
        (job,) = make_jobs(self.problem, self.mechanism, self.kind, self.horizons)
        return job


CASES = {
    "merge": Case(TINY, jb.RCB(alpha=[0.1, 2]), "rounds", [3, 700, 3000], "Merge"),
    "epochs": Case(LOG, jb.AdaptiveRCB(), "rounds", [1000], "Epochs"),
    "streaks": Case(MANY_TIES, jb.MUCB(), "rounds", [70, 80, 90], "Streaks"),
    "scan": Case(TINY, Clockwork(), "budget", [150.0], "Scan"),
    "retries": Case(TINY, jb.BudgetedThompson(), "rounds", [200], "Retries"),
    "turns": Case(TINY, jb.EpsilonFirst(epsilon=[0.1, 0.5]), "budget", [300.0], "Turns"),
    "shared phases": Case(SMOOTH, jb.Uniform(), "rounds", [4, 101, 500], "Phases PullByPull"),
    "pulled phases": Case(TEN_SMOOTH, jb.SuccessiveElimination(), "rounds", [3000], "Phases PullByPull"),
    "stages": Case(MANY_TIES, jb.SuccessiveElimination(), "rounds", [2000], "Phases BinomialSums"),
    "counted phases": Case(FEW_OUTCOMES, jb.SuccessiveElimination(), "rounds", [10**5], "Phases Counts"),
    "rations": Case(LOG, jb.SuccessiveElimination(), "budget", [200.0], "Rationing"),
    "tabled rations": Case(TEN, jb.SequentialHalving(reuse=False), "budget", [300.5], "Rationing"),
    "batches": Case(SMOOTH, jb.TopTwo(batches=3), "rounds", [20, 1001, 3603], "Batches PullByPull"),
    "counted batches": Case(TINY, jb.TopTwo(batches=3), "rounds", [20_001, 30_001], "Batches Counts"),
}
ONE_OF_EACH_DRIVER = "merge", "epochs", "streaks", "scan", "retries", "turns", "pulled phases", "counted batches"


@pytest.mark.parametrize("case", slow_except(ONE_OF_EACH_DRIVER, {name: [case] for name, case in CASES.items()}))
def test_both_forms_make_the_same_trials_with_any_fuel(case):
    job = case.job()
    runs = getattr(job.driver, "runs", None)
    parts = job.driver, getattr(job.driver, "pulls", None) or (runs and (runs.long or runs.short))
    assert " ".join(type(part).__name__ for part in parts if part) == case.runs_on

    def run(runner, fuel):
        paused, calls, runs = None, 0, None
        while runs is None:
            runner.fuel, calls = fuel, calls + 1
            runs, paused, _ = runner.call(0, paused)
        return jax.tree.map(np.ravel, runs), calls

    for_cpu, for_gpu = (
        Runner(job, job.planned_for(on_gpu).program(), jax.devices()[0], seed=0, trials=16, pauses=on_gpu)
        for on_gpu in (False, True)
    )
    (at_once, one), (sipped, several), (gulped, _) = (run(for_gpu, fuel) for fuel in (1e30, 1, 300))
    assert one == 1 and several > 1 and at_once.ok.all()
    assert_same_runs(at_once, run(for_cpu, 0)[0], any_order=True)
    assert_same_runs(sipped, at_once)
    assert_same_runs(gulped, at_once)


@pytest.mark.slow
def test_a_tournament_that_cannot_pause_makes_the_same_trials():
    run = partial(jb.simulate, MANY_TIES, jb.RCB(alpha=0.3), rounds=5000, trials=16)
    with as_on_a_gpu():
        runs = run()
    assert_same_runs(runs, run())


@pytest.mark.parametrize(
    ("problem", "mechanism", "passes"),
    [
        (TEN, jb.RCB(), 8),
        (TEN, jb.SuccessiveElimination(), 9),
        (LOG, jb.SuccessiveElimination(), 3),
        (TEN, jb.Auto(), BLOCK),
        (TEN, jb.MUCB(), BLOCK),
        (TEN, jb.BudgetedThompson(), 2 * BLOCK),
    ],
    ids=["rcb", "elimination", "elimination of a log", "auto", "m-ucb", "thompson"],
)
def test_a_gpu_waits_for_the_host_only_between_blocks_of_fixed_length(problem, mechanism, passes):
    assert set(passes_for_each_wait(problem, mechanism, "rounds", [1000])) == {passes}


def test_batches_under_a_budget_wait_only_between_blocks_of_sweeps_or_of_batches():
    assert passes_for_each_wait(TEN, jb.Auto(), "budget", [10**5]) == [8, BLOCK]


def passes_for_each_wait(*study):
    """For each of the innermost loops that wait, the length of the one fixed loop in it."""
    (job,) = make_jobs(*study)
    run = partial(programs.run_whole, tiles=1, width=16)
    traced = jax.make_jaxpr(run)(job.planned_for(True).program(), np.uint32(0), np.zeros(2, np.uint32))
    waiting = [equation for equation in equations_in(traced.jaxpr) if waits(equation)]
    passes = []
    for equation in (one for one in waiting if not any(map(waits, equations_below(one)))):
        assert equation.primitive is lax.while_p
        (block,) = (one for one in equation.params["body_jaxpr"].jaxpr.eqns if one.primitive is lax.scan_p)
        passes.append(block.params["length"])
    return passes


def waits(equation):
    """A choice by platform is made before the program runs, and XLA counts a loop between two constants."""
    if equation.primitive is lax.while_p:
        first = equation.params["cond_nconsts"] + equation.params["body_nconsts"]
        return not all(isinstance(bound, Literal) for bound in equation.invars[first : first + 2])
    return equation.primitive is lax.cond_p and "branches_platforms" not in equation.params


def equations_in(jaxpr):
    for equation in jaxpr.eqns:
        yield equation
        yield from equations_below(equation)


def equations_below(equation):
    for value in jax.tree.leaves(equation.params):
        if hasattr(value, "eqns"):
            yield from equations_in(value)
