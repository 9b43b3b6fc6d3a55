"""Elimination, halving, and accepts and rejects under a budget."""

from contextlib import suppress

import jax
import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit.scan.streams import STEP
from tests import oracle
from tests import oracle_rationed as plain
from tests.helpers import assert_frequencies, assert_same_means, simulate_by_scan, slow_except

ELIMINATION, HALVING = jb.SuccessiveElimination(), jb.SequentialHalving()
FRESH_HALVING, THREE_BEST = jb.SequentialHalving(reuse=False), jb.SuccessiveAcceptsRejects(top=3)
REFERENCES = {
    jb.SuccessiveElimination: plain.elimination,
    jb.SequentialHalving: plain.halving,
    jb.SuccessiveAcceptsRejects: plain.accepts_rejects,
}
TRIALS = 64

SIGNED = jb.Gaussian([0.1, -0.2, 0, -0.1, 0.05, -0.3], sd=0.5)
# A pull is often free, and now and then costs as much as several phases. The values' sums are exact in binary.
LUMPY = jb.Problem(SIGNED, jb.Discrete([0, 1 / 64, 1 / 16, 1], [[0.3, 0.3, 0.38, 0.02], [0.6, 0.3, 0.09, 0.01]] * 3))
SMOOTH = jb.Problem(jb.Beta([2, 1, 3, 1, 2, 1], [2] * 6), jb.Beta([2, 0.5, 3, 1, 4, 1], [3] * 6))
UNIT_COSTS = jb.Problem(SIGNED)


def priorities(arms):
    bits = oracle.bits_of(0, TRIALS).on(STEP).fork(1)
    return np.asarray(bits.words(np.arange(arms)[:, None])[0]).T


CASES = {
    "elimination": (ELIMINATION, LUMPY, [0.03, 0.5, 2, 10]),
    "halving afresh": (FRESH_HALVING, LUMPY, [0.03, 0.5, 2, 10]),
    "accepts and rejects": (THREE_BEST, SMOOTH, [1.5, 5, 60]),
    "halving": (HALVING, SMOOTH, [0.2, 5, 60]),
    "two arms": (ELIMINATION, jb.Problem(jb.Gaussian([0, 0.1]), jb.Bernoulli([0.1, 0.6])), [0.5, 10.5]),
    "unit costs": (HALVING, UNIT_COSTS, [1, 7.5, 90, 101]),
}


@pytest.mark.parametrize(
    ("mechanism", "problem", "budgets"), slow_except(["elimination", "halving afresh", "two arms"], CASES)
)
def test_each_equals_its_scalar_reference(mechanism, problem, budgets):
    for budget in budgets:
        runs = jax.device_get(simulate_by_scan(problem, mechanism, budget=budget, trials=TRIALS))
        assert runs.ok.all() and (runs.chosen.sum(1) == getattr(mechanism, "top", 1)).all()
        compared, draws = 0, oracle.samples(problem, 0, TRIALS, 512)
        for number, priority in enumerate(priorities(problem.arms).tolist()):
            trial = plain.Trial(draws[number], budget / problem.cost.scale, priority)
            with suppress(oracle.TooClose):
                named = REFERENCES[type(mechanism)](trial, mechanism)
                assert (runs.pulls[number].tolist(), set(np.flatnonzero(runs.chosen[number]))) == (trial.pulls, named)
                compared += 1
        assert compared > 0.8 * TRIALS


@pytest.mark.parametrize("mechanism", [ELIMINATION, HALVING, THREE_BEST], ids=repr)
@pytest.mark.parametrize("arms", [2, 3, 10, 50, 129])
def test_the_rations_are_the_published_shares_of_the_rounds(mechanism, arms):
    live, lengths = np.transpose(mechanism.schedule(jb.Task(arms, rounds=10**9)))
    survivors, shares = np.transpose(mechanism.rations(arms))
    assert survivors.tolist() == live.tolist()
    np.testing.assert_allclose(shares, lengths.cumsum() / 10**9, rtol=1e-5)
    assert survivors @ np.diff(shares, prepend=0) == pytest.approx(1)


@pytest.mark.slow
def test_with_unit_costs_halving_makes_the_published_pulls_where_they_need_no_rounding():
    runs = jb.simulate(UNIT_COSTS, HALVING, budget=90, trials=TRIALS)
    assert HALVING.schedule(jb.Task(6, 90)) == [(6, 5), (3, 10), (2, 15)]
    assert (np.sort(runs.pulls) == [5, 5, 5, 15, 30, 30]).all()


@pytest.mark.parametrize("budget", [0.5, 3, 8.5])
def test_no_arm_is_favoured_when_the_money_runs_out(budget):
    alike = jb.Problem(jb.Bernoulli([0.3] * 6), jb.Bernoulli([0.4] * 6))
    runs = jax.device_get(simulate_by_scan(alike, ELIMINATION, budget=budget, trials=4096))
    assert_frequencies(np.bincount(runs.choice, minlength=6), [1 / 6] * 6)
    for values in (runs.pulls, runs.cost_sum):
        assert_same_means(values - values.mean(1, keepdims=True), np.zeros((1, 6)), tests=6)


def test_a_change_of_units_changes_no_decision():
    values, probs = LUMPY.cost.outcomes()
    in_cents = jb.Problem(SIGNED, jb.Discrete(values * 370, probs))
    usual = simulate_by_scan(LUMPY, ELIMINATION, budget=2, trials=TRIALS)
    other = simulate_by_scan(in_cents, ELIMINATION, budget=2 * 370, trials=TRIALS)
    assert np.array_equal(usual.pulls, other.pulls) and np.array_equal(usual.choice, other.choice)


class Impatient(jb.SuccessiveElimination):
    def schedule(self, task):
        return [(alive, 1) for alive in range(task.arms, 1, -1)]


class Penniless(jb.SuccessiveElimination):
    def rations(self, arms):
        return [(arms, 0.0), (2, 0.5)]


@pytest.mark.parametrize(
    ("mechanism", "options", "words"),
    [
        (Impatient(), {}, "Impatient plans by rounds.* defines rations"),
        (jb.FixedAllocation([1] * 6), {}, "plans by rounds"),
        (Penniless(), {}, "must begin with money for all 6 arms"),
        (HALVING, {"delta": 0.1}, "plans by its horizon"),
    ],
)
def test_what_cannot_share_out_a_budget_is_refused(mechanism, options, words):
    with pytest.raises(ValueError, match=words):
        jb.error_probability(SMOOTH, mechanism, budget=100, **options)
