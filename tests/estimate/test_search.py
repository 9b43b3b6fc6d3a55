"""`tune` and `rounds_needed`."""

import bisect

import numpy as np
import pytest

import jaxbandit as jb
from tests.helpers import reference_problem, slow

pytestmark = pytest.mark.optimised

TINY, EASY = reference_problem("tiny"), reference_problem("easy")


@pytest.mark.slow
def test_tune_is_near_the_best_of_a_dense_grid_for_a_quarter_of_its_work():
    problem, etas = reference_problem("dear-best"), 2 ** np.arange(-1, 9.1, 0.25)
    tuned = jb.tune(problem, jb.RCB, over="eta", rounds=2000)
    grid = jb.error_probability(problem, jb.RCB(eta=[*etas, tuned.best.eta]), rounds=2000, trials=16_384, seed=1).table
    assert grid.error.iloc[-1] <= 1.05 * grid.error.min()
    assert tuned.search.trials.sum() + 16_384 <= len(etas) * 16_384 / 4
    assert (
        tuned.result.records
        == jb.error_probability(problem, tuned.best, rounds=2000, trials=16_384, chunk_size=1024).records
    )
    assert tuned.result.table.error[0] != tuned.search.set_index("eta").error[tuned.best.eta]


def test_tune_widens_past_the_edge_and_skips_values_that_are_refused():
    problems = {seed: jb.catalog.random(3, seed=seed) for seed in range(3)}
    tuned = jb.tune(problems, jb.EpsilonFirst(epsilon=[0.4, 0.8]), over="epsilon", budget=400, trials=256)
    assert tuned.search.epsilon.min() < tuned.best.epsilon < 0.4 and len(tuned.result.table) == 3
    short = jb.tune(TINY, jb.EpsilonFirst(epsilon=[0.01, 0.3]), over="epsilon", budget=30, measure="error", trials=256)
    assert 0.3 < short.best.epsilon <= short.search.epsilon.max() <= 1


@pytest.mark.parametrize(
    ("mechanism", "over", "words"),
    [
        (jb.RCB, "etta", "Did you mean 'eta'"),
        (jb.Uniform, "eta", "no real hyperparameter"),
        (jb.BudgetUCB(min_cost=[0, 1]), "alpha", "one value for min_cost"),
    ],
)
def test_tune_refuses_what_it_cannot_search(mechanism, over, words):
    with pytest.raises(ValueError, match=words):
        jb.tune(TINY, mechanism, over=over, rounds=100)


@pytest.mark.parametrize(
    ("problem", "error"), [slow(reference_problem("dear-best"), 0.2), (EASY, 0.01), slow(EASY, 1e-9)]
)
def test_rounds_needed_is_within_three_per_cent_of_the_exact_answer(problem, error):
    needed = jb.rounds_needed(problem, jb.Uniform(), error=error)
    horizons = range(int(needed.rounds * 0.9), int(needed.rounds * 1.1), problem.arms)
    exact = horizons[bisect.bisect(horizons, False, key=lambda n: jb.theory.uniform_error(problem, n) <= error)]
    assert needed.rounds == pytest.approx(exact, rel=0.03)
    assert needed.low < needed.rounds < needed.high < 1.1 * needed.low
    assert needed.mean_spend == pytest.approx(needed.rounds * problem.cost.mean.mean(), rel=0.01)


def test_a_target_that_is_out_of_reach_or_met_at_once_gets_a_clear_answer():
    stuck = jb.rounds_needed(TINY, jb.RCB(alpha=0.01), error=0.01, max_rounds=5000)
    assert stuck.rounds is None and "not reached" in stuck.note and "5,000 rounds" in stuck.note
    assert jb.rounds_needed(TINY, jb.Uniform(), error=0.9).rounds == 3


@pytest.mark.slow
def test_tune_looks_past_a_plateau():
    problem = jb.Problem(jb.Bernoulli([0.5, 0.6, 0.3]), jb.Constant([1e-4, 2e-4, 3e-4], scale=1))
    assert jb.tune(problem, jb.MUCB, over="alpha", budget=0.1, trials=256).best.alpha < 1e-3


def test_a_staircase_is_not_interpolated():
    problem = jb.Problem(jb.Bernoulli([0.9, 0.1]))
    needed = jb.rounds_needed(problem, jb.Uniform(), error=1e-3, precision=0.1)
    assert jb.theory.uniform_error(problem, needed.rounds) <= 1e-3 < jb.theory.uniform_error(problem, needed.rounds - 1)


def test_a_target_too_rare_to_count_is_refused_in_good_time():
    with pytest.raises(ValueError, match="too rare to count"):
        jb.rounds_needed(jb.Problem(jb.Beta([6, 5], [4, 5])), jb.Uniform(), error=1e-9)


def test_an_error_that_starts_low_and_falls_in_teeth_is_followed_to_where_it_stays_low():
    problem, horizons = jb.Problem(jb.Bernoulli([0.99, 0.02]), jb.Constant([1, 0.025])), np.arange(4400, 6000, 2)
    assert jb.theory.uniform_error(problem, 2) < 0.05
    exact = horizons[jb.theory.uniform_error(problem, horizons) > 0.05].max()
    needed = jb.rounds_needed(problem, jb.Uniform(), error=0.05)
    assert needed.low <= exact <= needed.high < 1.2 * needed.low


def test_a_resampled_log_that_ties_costs_no_answer():
    log = jb.Problem.from_samples(np.repeat(["a", "b"], 20), np.repeat([1, 0, 1, 0], [12, 8, 9, 11]))
    needed = jb.rounds_needed(log, jb.RCB(), error=0.2, precision=0.1)
    assert needed.rounds == jb.rounds_needed(log, jb.RCB(), error=0.2, precision=0.1, resamples=0).rounds > 2
    assert needed.resampled_high is None and "resampled logs tie" in needed.note


def test_a_search_cut_short_says_that_the_error_may_rise_again():
    problem = jb.Problem(jb.Bernoulli([0.999, 0.002]), jb.Constant([1, 0.0025]))
    needed = jb.rounds_needed(problem, jb.Uniform(), error=0.05, max_rounds=40, precision=0.1)
    assert needed.rounds == 2 and "could raise the error again after 40 rounds" in needed.note


@pytest.mark.slow
def test_beta_laws_far_from_their_bound_or_piled_up_at_0_get_an_answer():
    narrow, piled = jb.Problem(jb.Beta([50, 20], [1e7, 1e7])), jb.Problem(jb.Beta([0.02, 0.01], [1, 1]))
    assert jb.rounds_needed(narrow, jb.Uniform(), error=1e-3, precision=0.2).rounds == 2
    needed = jb.rounds_needed(piled, jb.Uniform(), error=0.05, precision=0.1)
    found = jb.error_probability(piled, jb.Uniform(), rounds=[needed.low, needed.high], seed=1).table
    assert found.error[0] + 4 * found.stderr[0] > 0.05 > found.error[1] - 4 * found.stderr[1]
