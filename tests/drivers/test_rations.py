"""The driver for elimination and halving under a budget, against the plain loop."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import jaxbandit as jb
from jaxbandit.drivers.rations.counts import FAILURES, SUCCESSES
from jaxbandit.runtime.jobs import make_jobs
from tests.helpers import (
    assert_frequencies,
    assert_same_means,
    assert_same_runs,
    simulate_by_scan,
    slow_except,
)
from tests.mechanisms.test_rationed import (
    ELIMINATION,
    FRESH_HALVING,
    HALVING,
    LUMPY,
    SIGNED,
    SMOOTH,
    THREE_BEST,
    TRIALS,
)

REWARDS, COSTS = jb.Bernoulli([0.3, 0.05, 0.9, 0, 0.5, 1]), [0.4, 0.05, 1, 0.3, 0.7, 0.9]
COINS = jb.Problem(REWARDS, jb.Bernoulli(COSTS))
_ROWS = np.random.default_rng(0).lognormal(0, 1.5, (2, 600))
HEAVY_LOG = jb.Problem.from_samples(np.arange(6).repeat(100), *_ROWS * np.geomspace(1, 100, 6).repeat(100))


def driver_of(problem, mechanism, budget):
    return make_jobs(problem, mechanism, "budget", [budget], getattr(mechanism, "top", 1))[0].driver


class ByPulls(jb.SuccessiveElimination):
    """Drops the arm that has been pulled least, which it could not see if the idle pulls were left to the end."""

    rations = jb.SuccessiveElimination.rations

    def end_phase(self, alive, stats, bits, phase, task):
        return alive & (np.arange(task.arms)[:, None] != jb.choose.best(-stats.pulls, bits, among=alive))


PULLED = {
    "elimination": (ELIMINATION, LUMPY, [0.03, 0.5, 2, 30]),
    "halving afresh": (FRESH_HALVING, LUMPY, [0.03, 0.5, 2, 10]),
    "accepts and rejects": (THREE_BEST, SMOOTH, [0.1, 1.5, 5, 60, 2000]),
    "a heavy-tailed log": (HALVING, HEAVY_LOG, [1, 300, 30_000]),
    "constant costs": (ELIMINATION, jb.Problem(SMOOTH.reward, jb.Constant(COSTS)), [0.1, 7, 100, 3000]),
    "a subclass": (ByPulls(), COINS, [0.5, 7, 100, 100.5]),
    "many arms": (ELIMINATION, jb.catalog.random(40, "beta"), [10, 100, 1000]),
}


@pytest.mark.parametrize(("mechanism", "problem", "budgets"), slow_except(["elimination"], PULLED))
def test_pulls_in_strides_make_the_loops_own_trials(mechanism, problem, budgets):
    assert not driver_of(problem, mechanism, budgets[-1]).has_tables
    for budget in budgets:
        options = {"budget": budget, "trials": TRIALS}
        fast, plain = jax.device_get([run(problem, mechanism, **options) for run in (jb.simulate, simulate_by_scan)])
        # Rewards of both signs cancel, so their sums' rounding is not a share of what is left.
        np.testing.assert_allclose(fast.reward_sum, plain.reward_sum, rtol=2**-21, atol=1e-5)
        assert_same_runs(fast._replace(reward_sum=plain.reward_sum), plain, any_order=True)


TABLED = {
    "coins": (ELIMINATION, COINS, [3, 21.5]),
    "halving afresh": (FRESH_HALVING, COINS, [8, 60, 201]),
    "constant costs": (THREE_BEST, jb.Problem(REWARDS, jb.Constant(COSTS)), [4, 61]),
    "constant rewards": (HALVING, jb.Problem(jb.Constant([0.3, 0.04, 0.8, -0.1, 0.5, 0.7]), COINS.cost), [50]),
    "normal rewards": (ELIMINATION, jb.Problem(SIGNED, COINS.cost), [50]),
    "two arms": (HALVING, jb.Problem(jb.Bernoulli([0.1, 0.5]), jb.Bernoulli([0.1, 0.6])), [0.5, 10.5]),
    "unit costs": (HALVING, jb.Problem(SIGNED), [90, 100.5]),
}


@pytest.mark.parametrize(("mechanism", "problem", "budgets"), slow_except(["coins"], TABLED))
def test_tabled_phases_agree_with_the_loop_in_distribution(mechanism, problem, budgets):
    def features(runs):
        runs = jax.device_get(runs)
        sums = np.array([runs.pulls, runs.reward_sum, runs.cost_sum], float)
        return np.hstack([runs.chosen, *sums, *sums**2, sums[0] * sums[1], sums[2].sum(1, keepdims=True)])

    assert driver_of(problem, mechanism, budgets[-1]).tabled.repeats.any()
    for budget in budgets:
        fast = features(jb.simulate(problem, mechanism, budget=budget, trials=4096))
        plain = features(simulate_by_scan(problem, mechanism, budget=budget, trials=4096, seed=1))
        assert_same_means(fast, plain, tests=fast.shape[1])


@pytest.mark.slow
def test_a_phase_too_long_for_one_table_has_the_exact_laws():
    budget, problem = 5 * 10**7, jb.Problem(jb.Bernoulli([0.3] * 6), jb.Bernoulli([0.2] * 6))
    assert driver_of(problem, ELIMINATION, budget).tabled.repeats.max() > 1
    runs = jax.device_get(jb.simulate(problem, ELIMINATION, budget=budget, trials=4096))
    assert (runs.cost_sum.sum(1, dtype=float) == budget).all()
    # The trial ends at a fixed number of paid pulls, whichever arms made them.
    law, pulls = stats.nbinom(budget, 0.2, loc=budget), runs.pulls.sum(1)
    edges = law.ppf(np.linspace(0, 1, 20)).clip(max=2**31) + 0.5
    assert_frequencies(np.histogram(pulls, edges)[0], np.diff(law.cdf(edges)))
    scores = (runs.reward_sum.sum(1, dtype=float) - 0.3 * pulls) / np.sqrt(0.21 * pulls)
    assert_frequencies(np.histogram(stats.norm.cdf(scores), 20, (0, 1))[0], [1 / 20] * 20)


@pytest.mark.slow
@pytest.mark.parametrize("cost", [jb.Bernoulli, jb.Constant])
def test_importance_sampling_finds_the_exact_error_of_two_arms(cost):
    rewards, costs, each = np.array([0.3, 0.35]), np.array([0.25, 0.5]), 600
    counts = np.arange(4 * each + 1)

    def earnings(r, c):
        """The law of an arm's reward sum. Each arm spends `each`, so the larger sum wins."""
        if cost is jb.Constant:
            return stats.binom.pmf(counts, each / c, r)
        pulls = np.arange(each, 16 * each)
        return stats.binom.pmf(counts[:, None], pulls, r) @ stats.nbinom.pmf(pulls - each, each, c)

    best, other = map(earnings, rewards, costs, strict=True)
    exact = other @ (best.cumsum() - best / 2)
    problem = jb.Problem(jb.Bernoulli(rewards), cost(costs))
    (row,) = jb.error_probability(problem, ELIMINATION, budget=2 * each, method="importance", trials=20_000).records
    assert exact < 1e-9 and abs(row["error"] - exact) < 4 * row["stderr"] < 0.2 * exact


@given(st.lists(st.tuples(st.integers(0, 3000), st.sampled_from([0.01, 0.3, 0.5, 0.97, 1])), min_size=1, max_size=4))
def test_a_window_holds_all_but_a_trace_of_each_rows_law(rows):
    sizes, chances = map(np.array, zip(*rows, strict=True))
    for window, law in ((SUCCESSES.window, stats.binom), (FAILURES.window, stats.nbinom)):
        for first, weights, size, chance in zip(*window(sizes, chances), sizes, chances, strict=True):
            counts = first + np.arange(len(weights))
            exact = law.pmf(counts, size, chance) if size else counts == 0
            assert abs(weights / weights.sum() - exact).sum() < 2**-31


class Miscounted(jb.SuccessiveAcceptsRejects):
    def rations(self, arms):
        return [(arms, 0.1), (2, 0.3)]


@pytest.mark.slow
def test_rations_that_count_other_arms_than_survive_are_an_error():
    with pytest.raises(ValueError, match="its rations count other arms than survive"):
        jb.error_probability(SMOOTH, Miscounted(), budget=100, trials=16)
