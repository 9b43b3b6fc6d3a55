import jax
import numpy as np
import pytest
from scipy import optimize, stats

import jaxbandit as jb
from jaxbandit.problems.laws import with_means
from tests.helpers import compilations, kl, reference_problem

TINY = reference_problem("tiny")


def test_the_figures_are_those_of_simulates_trials_in_the_users_units():
    problem = jb.Problem(jb.Discrete([0, 20], [[0.5, 0.5], [0.6, 0.4]]), jb.Constant([4, 8]))
    options = {"budget": 301, "trials": 64, "seed": 2}
    table = jb.regret(problem, jb.BGreedy(), confidence=0.9, workers=1, **options).table
    runs = jax.device_get(jb.simulate(problem, jb.BGreedy(), **options))
    regrets = runs.pulls[:, 1] * (8 * 2.5 - 8)
    mean, half = regrets.mean(), stats.sem(regrets) * stats.t.ppf(0.95, 63)
    # An unseen trial may have no regret, or spend the whole budget and one pull more on the worse arm.
    below, above = (1 - 0.1 ** (1 / 64)) * np.array([mean, (301 / 8 + 1) * 12 - mean])
    expected = [mean, stats.sem(regrets), mean - np.hypot(half, below), mean + np.hypot(half, above)]
    columns = ["regret", "stderr", "low", "high", "mean_reward", "mean_rounds"]
    assert list(table) == ["mechanism", "alpha", "budget", "trials", *columns, "share_lost", "oracle"]
    np.testing.assert_allclose(table[columns].values[0], [*expected, runs.reward_sum.sum() / 64, runs.pulls.sum() / 64])
    error = jb.error_probability(problem, jb.BGreedy(), workers=1, **options).records[0]
    assert (error["error"], error["mean_spend"]) == (runs.choice.mean(), runs.cost_sum.sum() / 64)


def test_a_regret_that_never_varies_has_no_stderr():
    record = jb.regret(TINY, jb.Uniform(), rounds=3000, trials=64).records[0]
    assert record["regret"] == pytest.approx(1000 * (0.45 + 0.25)) and record["stderr"] == 0


def test_chunks_and_new_values_change_and_compile_nothing():
    expected = jb.regret(TINY, jb.MUCB(alpha=[0.1, 1]), budget=[5, 60], trials=33, workers=1)
    assert jb.regret(TINY, jb.MUCB(alpha=[0.1, 1]), budget=[5, 60], trials=33, chunk_size=4).records == expected.records
    # Problems that share a tile have a program of their own.
    earlier, problems = ({seed: jb.catalog.random(3, seed=seed) for seed in seeds} for seeds in ([3, 4, 5], [0, 1, 2]))
    jb.regret(earlier, jb.MUCB(alpha=[0.1, 1]), budget=[5, 60], trials=33, workers=1)
    for study in (problems[0], problems):
        with compilations() as seen:
            result = jb.regret(study, jb.MUCB(alpha=[0.2, 3]), budget=[1, 70], trials=33, workers=1, seed=5)
        assert not seen and (result.table.low >= 0).all()


FREE = jb.Problem(jb.Bernoulli([0.5, 0.5]), jb.Bernoulli([0.5, 0]), names=["paid", "organic"])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"problem": FREE}, "arm organic never costs anything"),
        ({"problem": FREE, "budget": None, "rounds": 9}, "arm organic never costs anything"),
        ({"budget": None}, "either rounds or budget"),
        ({"rounds": 9}, "either rounds or budget"),
        ({"budget": [1, 0]}, "budget must be positive"),
        ({"budget": np.inf}, "must be finite"),
        ({"budget": 3.1e8}, "buys 1.03e.09 pulls of arm 2"),
        ({"mechanisms": jb.AdaptiveRCB()}, "plans by rounds"),
        ({"mechanisms": jb.RCB()}, "give alpha"),
        ({"mechanisms": jb.KUBE(), "budget": None, "rounds": 9}, "plans by budget"),
        ({"mechanisms": jb.EpsilonFirst(), "budget": None, "rounds": 9}, "plans by budget"),
    ],
)
def test_mistakes_are_refused_before_any_work(change, words):
    with compilations(or_traces=False) as seen, pytest.raises((ValueError, TypeError), match=words):
        jb.regret(**{"problem": TINY, "mechanisms": jb.MUCB(), "budget": 100} | change)
    assert not seen


def test_the_lower_bound_matches_a_direct_search():
    problem = reference_problem("dear-best")
    top, expected = 0.9 / 0.8, 0
    for reward, cost in np.delete([problem.reward.mean, problem.cost.mean], 2, 1).T:
        found = optimize.minimize_scalar(lambda y, r=reward, c=cost: kl(r, top * y) + kl(c, y), bounds=(1e-9, 0.888))
        expected += (cost * top - reward) / found.fun
    assert jb.theory.regret_lower_bound(problem) == pytest.approx(expected, rel=1e-6)
    assert jb.theory.regret_lower_bound(problem, [np.e**2])[0] == pytest.approx(2 * expected, rel=1e-6)


def test_with_unit_costs_the_lower_bound_is_lai_and_robbins():
    assert jb.theory.regret_lower_bound(jb.Problem(jb.Bernoulli([0.5, 0.3]))) == pytest.approx(0.2 / kl(0.3, 0.5))
    with pytest.raises(ValueError, match="Bernoulli"):
        jb.theory.regret_lower_bound(jb.Problem(with_means([0.5, 0.3], "beta")))
