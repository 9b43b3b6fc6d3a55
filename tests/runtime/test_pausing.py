"""A long run is a series of short calls. Where it pauses changes no trial."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit import compiling
from jaxbandit.runtime.jobs import make_jobs
from jaxbandit.runtime.runner import Runner
from jaxbandit.runtime.tiling import must_pause
from tests.helpers import Clockwork, assert_same_runs, reference_problem, slow_except

TINY, SMOOTH = reference_problem("tiny"), reference_problem("tiny", "beta", "beta")
PAIR = jb.Problem(jb.BernoulliPair([0.5, 0.6], [0.4, 0.5], correlation=0.3))
MANY_TIES = jb.Problem(jb.Bernoulli([0.5] * 64))

CASES = {
    "merge": (TINY, jb.RCB(alpha=[0.1, 2]), "rounds", [3, 700, 3000]),
    "epochs": (TINY, jb.AdaptiveRCB(), "rounds", [2000]),
    "streaks": (TINY, jb.MUCB(), "budget", [3.0, 300.0]),
    "turns": (SMOOTH, jb.Uniform(), "budget", [0.1, 70.0, 200.0]),
    "staying": (SMOOTH, jb.EpsilonFirst(epsilon=[0.1, 0.5]), "budget", [300.0]),
    "retries": (TINY, jb.BudgetedThompson(), "rounds", [60]),
    "shared phases": (SMOOTH, jb.Uniform(), "rounds", [4, 101, 500]),
    "shrinking phases": (MANY_TIES, jb.SuccessiveElimination(), "rounds", [900]),
    "counted phases": (PAIR, jb.SuccessiveElimination(), "rounds", [10**9]),
    "rations": (SMOOTH, jb.SuccessiveElimination(), "budget", [150.0]),
    "tabled rations": (TINY, jb.SuccessiveElimination(), "budget", [1e8]),
    "batches": (SMOOTH, jb.TopTwo(batches=4), "rounds", [1003]),
}
# The tests of the GPU's form pause the other drivers too.
USUAL = "merge", "streaks", "shared phases", "batches"


@pytest.mark.parametrize(("problem", "mechanism", "kind", "horizons"), slow_except(USUAL, CASES))
def test_no_amount_of_fuel_changes_a_trial(problem, mechanism, kind, horizons):
    (job,) = make_jobs(problem, mechanism, kind, horizons)
    runner = Runner(job, job.program(), jax.devices()[0], seed=0, trials=16, pauses=True)

    def run(fuel):
        paused, calls, runs = None, 0, None
        while runs is None:
            runner.fuel, calls = fuel, calls + 1
            runs, paused, _ = runner.call(0, paused)
        return runs, calls

    (at_once, one), (sipped, many), (gulped, _) = run(1e30), run(1), run(300)
    assert one == 1 and many > 10 and at_once.ok.all()
    assert_same_runs(sipped, at_once)
    assert_same_runs(gulped, at_once)


def test_paused_trials_that_travel_to_an_executor_and_back_give_the_same_table(monkeypatch):
    mechanisms, options = [Clockwork(), jb.MUCB()], {"rounds": [50, 400], "trials": 32, "baseline": "Clockwork"}
    expected = jb.regret(TINY, mechanisms, workers=1, **options)
    monkeypatch.setattr("jaxbandit.runtime.tiling._COST_OF_A_CALL", 1e5)
    monkeypatch.setattr("jaxbandit.runtime.workers.parcels._SECONDS_AT_A_TIME", 0)
    with ThreadPoolExecutor(1) as executor:
        for where in ({}, {"executor": executor}):
            assert jb.regret(TINY, mechanisms, workers=1, **options, **where).records == expected.records


def test_the_wait_for_a_rare_large_cost_counts_as_long():
    problem = jb.Problem(jb.Bernoulli([0.5, 0.4]), jb.Discrete([1e-6, 1000], [[1 - 1e-6, 1e-6]] * 2))
    usual = jb.Problem(problem.reward, jb.Constant(problem.cost.mean))
    rare, steady = (make_jobs(one, jb.RatioUCB(), "budget", [1.0])[0] for one in (problem, usual))
    assert must_pause(rare, False, 2000) and not must_pause(steady, False, 2000)


def test_a_process_keeps_a_bounded_number_of_programs():
    def program(size):
        return compiling.compiled(np.negative, np.zeros(size))

    assert program(1) is program(1)
    first = weakref.ref(program(1))
    for size in range(compiling.MOST_PROGRAMS):
        program(2 + size)
    gc.collect()
    assert first() is None
