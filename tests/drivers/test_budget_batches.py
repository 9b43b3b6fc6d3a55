"""Batches under a budget: their lengths, and their driver against the loop."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import jaxbandit as jb
from jaxbandit.drivers.batches.by_budget import BudgetBatches
from jaxbandit.drivers.scan import Scan
from jaxbandit.drivers.sums.counts import Counts
from jaxbandit.drivers.sums.normal_moments import NormalMoments
from jaxbandit.drivers.sums.spending import sure_to_fit
from jaxbandit.runtime.jobs import make_jobs
from jaxbandit.runtime.runner import Runner
from tests.helpers import (
    as_on_a_gpu,
    assert_same_means,
    assert_same_runs,
    driver_of,
    reference_problem,
    simulate_by_scan,
    slow,
    slow_except,
)

TINY, SMOOTH = reference_problem("tiny"), reference_problem("tiny", "beta", "beta")
FAR_APART = jb.Problem(jb.Bernoulli([0.5, 0.0051, 0.15]), jb.Constant([1, 0.01, 0.3]))
RARE_COSTS = jb.Problem(jb.Bernoulli([0.5, 0.02, 0.2]), jb.Bernoulli([0.5, 0.02, 0.21]))
LOG = jb.Problem.from_samples(np.arange(3).repeat(100), *np.random.default_rng(0).exponential(1, (2, 300)))
# It decides four times while the pulls double, so that a short trial has long batches.
HASTY = jb.TopTwo(batches=1)


def test_a_batch_is_small_in_pulls_and_in_money():
    pulls = jb.trace(FAR_APART, HASTY, budget=400)
    pulls["spent"] = pulls.cost.cumsum() - pulls.cost
    batches = pulls.drop_duplicates("state.end").query("round > 27")
    length = batches["state.end"] - batches["round"] + 1
    limit = np.minimum(batches["round"] - 1, 2.0007 * batches.spent / batches.cost) / 4
    assert (length == 2 ** np.floor(np.log2(limit.clip(lower=1)))).all()
    assert (length < (batches["round"] - 1) / 8).any() and (pulls.groupby("state.end").arm.nunique() == 1).all()


@pytest.mark.slow
def test_at_equal_costs_the_batches_are_those_of_rounds():
    problem = jb.Problem(jb.Bernoulli([0.5, 0.45, 0.4]), jb.Constant([0.3] * 3))
    assert jb.trace(problem, jb.Auto(), budget=900).drop_duplicates("state.end")["state.end"].tolist() == [
        *range(1, 256),
        *range(256, 512, 2),
        *range(512, 1024, 4),
        *range(1024, 2048, 8),
        *range(2048, 3000 + 16, 16),
    ]


def test_a_subclass_with_a_state_of_its_own_keeps_it_on_the_plain_loop():
    class Counting(jb.TopTwo):
        def init(self, task, bits):
            return jnp.zeros(bits.shape, jnp.int32)

        def choose_batch(self, state, stats, bits, task):
            return state + 1, state % task.arms

    assert type(driver_of(TINY, Counting(), budget=100)) is Scan
    assert type(driver_of(TINY, jb.TopTwo(), budget=100)) is BudgetBatches


PULLED = {
    "bernoulli": (TINY, [0.5, 3, 10, 60]),
    "constant": (jb.Problem(TINY.reward, jb.Constant([0.9, 0.3, 0.2])), [0.5, 1.4, 12.6, 13, 90]),
    "beta": (SMOOTH, [0.1, 7, 15, 500]),
    "log": (LOG, [1, 30, 31, 700]),
    "gaussian": (jb.Problem(jb.Gaussian([0, 0.1, -0.2]), jb.Bernoulli([0.5, 0.6, 0.1])), [2, 300]),
    "unbounded costs": (jb.Problem(jb.Bernoulli([0.5, 0.5, 0.4]), stats.lognorm(s=[0.5, 1, 1.5])), [3, 900]),
}


@pytest.mark.parametrize(("problem", "budgets"), slow_except(["beta"], PULLED))
def test_pulls_drawn_one_by_one_are_those_of_the_loop(problem, budgets):
    assert driver_of(problem, HASTY, budget=budgets[-1]).spending.runs.long is None
    options = {"budget": budgets, "trials": 64}
    fast, plain = jb.simulate(problem, HASTY, **options), simulate_by_scan(problem, HASTY, **options)
    assert_same_runs(fast._replace(reward_sum=0), plain._replace(reward_sum=0), any_order=True)
    # Rewards that cancel leave a sum that is small beside its rounding.
    np.testing.assert_allclose(fast.reward_sum, plain.reward_sum, rtol=2**-21, atol=1e-5)


AT_ONCE = {
    "bernoulli": (RARE_COSTS, 600, Counts),
    "constant": (FAR_APART, 700, Counts),
    "discrete": (jb.Problem(jb.Bernoulli([0.5, 0.5]), jb.Discrete([0.1, 3], [[0.9, 0.1], [0.89, 0.11]])), 4000, Counts),
    "pair": (jb.Problem(jb.BernoulliPair([0.5, 0.3], [0.5, 0.3], correlation=0.5)), 1500, Counts),
    "gaussian": (jb.Problem(jb.Gaussian([0.5, 0.05]), jb.Constant([1, 0.1])), 300.05, NormalMoments),
}


@pytest.mark.parametrize(("problem", "budget", "way"), slow_except(["bernoulli"], AT_ONCE))
def test_sums_drawn_at_once_end_as_the_loop_does(problem, budget, way):
    assert type(driver_of(problem, HASTY, budget=budget).spending.runs.long) is way
    fast = jax.device_get(jb.simulate(problem, HASTY, budget=budget, trials=4000))
    plain = jax.device_get(simulate_by_scan(problem, HASTY, budget=budget, trials=1000, seed=1))
    spent = fast.cost_sum.sum(1, dtype=float)
    assert fast.ok.all() and (spent > budget - 1e-3).all() and (spent < budget + problem.cost.largest.max()).all()
    figures = [np.c_[runs.choice, runs.pulls, runs.reward_sum, runs.cost_sum.sum(1)] for runs in (fast, plain)]
    assert_same_means(*figures, tests=figures[0].shape[1])
    # Wald's identities hold however the pulls were chosen, but not if a sum that was too dear is drawn again.
    excess = fast.cost_sum - fast.pulls * problem.cost.mean
    moments = np.c_[excess, excess**2 - fast.pulls * problem.cost.variance]
    assert (abs(moments.mean(0)) <= 4 * moments.std(0) / 4000**0.5 + 1e-3).all()


@settings(max_examples=200, deadline=None)
@given(st.floats(0.01, 1e7), st.floats(1e-4, 1), st.floats(0.01, 1))
def test_pulls_that_are_sure_to_fit_do(room, chance, largest):
    # Of all the laws with one mean and one bound, that on the two ends has the widest sums.
    pulls = int(sure_to_fit(*np.float32([room, chance * largest, largest])) * (1 - 2**-19))
    assert stats.binom.sf(room / largest, pulls, chance) < 2**-33


PAUSED = {"counted": (RARE_COSTS, [2.0, 150.0, 151.0, 400.0]), "pulled": (SMOOTH, [0.1, 7.0, 15.0, 500.0])}


@pytest.mark.parametrize(("problem", "budgets"), slow_except(["counted"], PAUSED))
def test_neither_the_form_nor_the_fuel_nor_the_other_budgets_change_a_trial(problem, budgets):
    def run(budgets, on_gpu, fuels):
        (job,) = make_jobs(problem, HASTY, "budget", budgets)
        runner = Runner(job, job.planned_for(on_gpu).program(), jax.devices()[0], seed=0, trials=16, pauses=True)
        for fuel in fuels:
            paused, calls, runs = None, 0, None
            while runs is None:
                runner.fuel, calls = fuel, calls + 1
                runs, paused, _ = runner.call(0, paused)
            assert (calls == 1) == (fuel == 1e30)
            yield jax.tree.map(lambda leaf: leaf[0], runs)

    whole, sipped = run(budgets, False, (1e30, 1))
    assert_same_runs(sipped, whole)
    for runs in run(budgets[2:3], True, (1e30, 1)):
        assert_same_runs(runs, jax.tree.map(lambda leaf: leaf[2:3], whole), any_order=True)


@pytest.mark.parametrize("trials", [slow(64), slow(1000)])
def test_a_trial_stops_when_it_is_sure_or_at_its_budget_as_in_the_loop(trials):
    options = {"budget": [10, 20], "delta": 0.1, "trials": trials}
    fast = jb.error_probability(SMOOTH, jb.Auto(), **options)
    assert 0.05 < fast.table.stopped[1] < 0.95
    assert fast.records == jb.error_probability(SMOOTH, jb.Auto(), driver="scan", **options).records


@pytest.mark.slow
def test_problems_that_share_a_tile_keep_their_own_trials():
    problems = [jb.Problem(jb.Gaussian([0.5, 0.4 * cost]), jb.Constant([1, cost], scale=1)) for cost in (0.2, 0.5)]
    problems += [jb.Problem(jb.Beta([2, 2], [2, b]), jb.Beta([2, 2], [b, 2], scale=b)) for b in (2.1, 2.2)]
    options = {"budget": [20, 200], "trials": 32}
    together = jb.regret(dict(zip("abcd", problems, strict=True)), HASTY, **options).table.regret
    alone = [regret for problem in problems for regret in jb.regret(problem, HASTY, **options).table.regret]
    np.testing.assert_allclose(together, alone, rtol=1e-6)


class Leaning(jb.TopTwo):
    """It has a real hyperparameter to sweep, and a memory of each arm."""

    lean: float = 1.0

    def init_arm(self):
        return 0.0

    def observe_arm(self, memory, reward, cost):
        return memory / 2 + reward

    def choose_batch(self, state, stats, bits, task):
        return state, jnp.argmax(stats.memory - self.lean * jnp.log(stats.pulls), 0)


@pytest.mark.slow
@pytest.mark.parametrize("is_x64", [False, True])
def test_a_sweep_of_a_mechanism_with_a_memory_makes_the_trials_of_the_loop(is_x64):
    mechanism, options = Leaning(batches=1, lean=[0.3, 3]), {"budget": [30, 400], "trials": 16}
    assert type(driver_of(TINY, mechanism, budget=400)) is BudgetBatches
    with jax.enable_x64(is_x64):
        assert_same_runs(jb.simulate(TINY, mechanism, **options), simulate_by_scan(TINY, mechanism, **options))


@pytest.mark.slow
@pytest.mark.parametrize(("problem", "budget"), [(RARE_COSTS, 600), (LOG, 700)], ids=["counted", "pulled"])
def test_a_gpu_with_64_bits_makes_the_same_trials(problem, budget):
    with as_on_a_gpu(), jax.enable_x64():
        runs = jb.simulate(problem, HASTY, budget=budget, trials=16)
    assert_same_runs(runs, jb.simulate(problem, HASTY, budget=budget, trials=16), any_order=True)


@pytest.mark.slow
def test_importance_sampling_agrees_with_counting():
    problem, options = jb.Problem(jb.Bernoulli([0.5, 0.45]), jb.Bernoulli([0.5, 0.5])), {"budget": 6000}
    (weighed,) = jb.error_probability(problem, HASTY, method="importance", trials=20_000, **options).records
    (counted,) = jb.error_probability(problem, HASTY, trials=400_000, seed=1, **options).records
    assert abs(weighed["error"] - counted["error"]) < 4 * np.hypot(weighed["stderr"], counted["stderr"])
