"""`budget_needed`, and the range over resampled logs that it shares with `rounds_needed`."""

import bisect
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxbandit as jb
from benchmarks.coverage_plans import uniform_error_at_budget
from jaxbandit.estimate import plain
from jaxbandit.planning.axis import Axis
from jaxbandit.planning.resampling import spread_over_resampled
from jaxbandit.planning.search import inquiry
from jaxbandit.runtime.settings import Settings
from tests.helpers import slow

pytestmark = pytest.mark.optimised


def priced(rewards, prices):
    return jb.Problem(jb.Bernoulli(rewards), jb.Constant(prices))


def a_log(unit=1.0):
    rewards, costs = np.random.default_rng(0).random((2, 80))
    return jb.Problem.from_samples(["a", "b"] * 40, rewards * np.tile([1, 0.7], 40), (0.5 + costs) * unit)


@pytest.mark.parametrize(
    ("rewards", "error"),
    [([0.5, 0.6], 0.1), ([0.12, 0.07], 0.05), slow([0.5, 0.45, 0.4, 0.3], 0.05), slow([0.7, 0.5], 1e-8)],
)
def test_with_unit_costs_uniform_is_within_three_per_cent_of_the_exact_answer(rewards, error):
    problem = jb.Problem(jb.Bernoulli(rewards))
    needed = jb.budget_needed(problem, jb.Uniform(), error=error)
    # After whole sweeps, the order of the arms makes no difference.
    sweeps = range(problem.arms, 8000, problem.arms)
    exact = sweeps[bisect.bisect(sweeps, False, key=lambda n: jb.theory.uniform_error(problem, n) <= error)]
    assert needed.budget == pytest.approx(exact, rel=0.03) and needed.mean_rounds == pytest.approx(needed.budget)
    assert needed.low < needed.budget < needed.high < 1.1 * needed.low and not needed.note


def test_the_answer_is_whole_for_whole_prices_and_the_same_in_any_units():
    problem = priced([0.5, 0.6], [2, 3])
    needed = jb.budget_needed(problem, jb.Uniform(), error=0.05, precision=0.05)
    exact = 1 + max(budget for budget in range(300, 700) if uniform_error_at_budget(problem, budget) > 0.05)
    assert needed.budget.is_integer() and needed.low <= exact <= needed.high < 1.15 * needed.low
    for unit in 0.003 / exact, 3e9 / exact:
        other = jb.budget_needed(priced([0.5, 0.6], [2 * unit, 3 * unit]), jb.Uniform(), error=0.05, precision=0.05)
        assert other.budget == pytest.approx(needed.budget * unit, rel=1e-12)
        assert (other.high, other.mean_rounds) == pytest.approx((needed.high * unit, needed.mean_rounds), rel=1e-12)


@given(st.lists(st.integers(1, 1000), min_size=2, max_size=6), st.floats(1e-9, 1e9), st.integers(1, 10**6))
def test_a_budget_is_counted_in_the_common_step_of_the_prices(prices, unit, units):
    axis = Axis.of(priced([0.5] * len(prices), np.multiply(prices, unit)), "budget")
    step = np.gcd.reduce(prices)
    assert axis.unit == pytest.approx(step * unit) and axis.sweep == sum(prices) // step
    assert axis.units_within(axis.amount(units)) == units


def test_an_error_that_starts_low_is_followed_to_where_it_stays_low():
    problem = priced([0.99, 0.04], [20, 1])
    assert uniform_error_at_budget(problem, 21) < 0.05
    exact = 1 + max(budget for budget in range(20_000, 40_000, 21) if uniform_error_at_budget(problem, budget) > 0.05)
    needed = jb.budget_needed(problem, jb.Uniform(), error=0.05, precision=0.05)
    assert 20_001 < needed.low <= exact <= needed.high < 1.3 * needed.low


def test_the_search_ends_at_max_budget():
    needed = jb.budget_needed(priced([0.5, 0.6], [0.2, 0.3]), jb.Uniform(), error=0.05, precision=0.05, max_budget=7.35)
    assert (needed.budget, needed.mean_rounds, needed.low, needed.high) == (None, None, 7.3, None)
    assert needed.note.startswith("not reached") and needed.note.endswith("at a budget of 7.3")


@pytest.mark.parametrize(
    ("problem", "mechanism", "options", "words"),
    [
        (priced([0.5, 0.6], [2, 3]), jb.RCB(), {}, "plans by rounds, so use rounds_needed"),
        (priced([0.5, 0.6], [2, 3]), jb.Uniform(), {"max_budget": 4}, "max_budget must be at least 5"),
        (priced([0.5, 0.6], [2, 3]), jb.Uniform(), {"max_budget": np.nan}, "max_budget must be finite"),
        (priced([0.5, 0.6], [0, 3]), jb.Uniform(), {}, "never costs anything"),
        (priced([0.5, 0.6], [1e-10, 3]), jb.Uniform(), {}, "costs are so far apart"),
    ],
)
def test_what_cannot_be_searched_is_refused_at_once(problem, mechanism, options, words):
    with mock.patch.object(plain, "tally_rows", side_effect=AssertionError), pytest.raises(ValueError, match=words):
        jb.budget_needed(problem, mechanism, error=0.05, **options)


def test_on_a_log_the_error_at_the_ends_of_the_interval_lies_on_each_side_of_the_target_in_any_units():
    needed, in_millions = (jb.budget_needed(a_log(unit), jb.Uniform(), error=0.1) for unit in (1, 1e-6))
    assert needed.resampled_low < needed.low < needed.budget < needed.high < needed.resampled_high
    assert in_millions.budget * 1e6 == pytest.approx(needed.budget, rel=0.01)
    assert in_millions.resampled_high * 1e6 == pytest.approx(needed.resampled_high, rel=0.01)
    found = jb.error_probability(a_log(), jb.Uniform(), budget=[needed.low, needed.high], trials=40_000, seed=1).table
    assert found.error[0] + 3 * found.stderr[0] > 0.1 > found.error[1] - 3 * found.stderr[1]


def test_the_range_is_that_of_searching_every_resampled_log():
    search = inquiry(a_log(), jb.Uniform(), "budget", 1e4, 0.1, 0, 0.1, 0, Settings.checked(1, 0)).search
    rng, curve = np.random.default_rng(0), search.curve
    each = [replace(search, curve=replace(curve, problem=curve.problem.resampled(rng))).rough() for _ in range(6)]
    spread = spread_over_resampled(search, search.rough(), 6)
    # Each rough answer is good to about a seventh.
    assert max(each) > 3 * min(each) and spread.unanswered == 0
    assert (spread.least, spread.most) == pytest.approx((min(each), max(each)), rel=0.15)


def test_a_closer_look_runs_only_new_trials_and_gives_the_figures_of_one_study():
    curve = inquiry(a_log(), jb.Uniform(), "budget", None, 0.1, 0, 0.1, 0, Settings.checked(1, 0)).search.curve
    with mock.patch.object(plain, "tally_rows", wraps=plain.tally_rows) as run:
        closer = [curve.at(30, effort) for effort in (50, 200)][-1]
    assert [call.args[-1] for call in run.call_args_list] == [range(500), range(500, 2000)]
    assert closer == replace(curve).at(30, 200)
