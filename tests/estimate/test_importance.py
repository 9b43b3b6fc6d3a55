import math

import numpy as np
import pytest
from scipy import stats

import jaxbandit as jb
from tests.helpers import reference, reference_problem

EASY, SE = reference_problem("easy"), jb.SuccessiveElimination()


def weighted(problem, mechanism, **options):
    return jb.error_probability(problem, mechanism, method="importance", **options)


def assert_agrees_with_counting(problem, mechanism, plain_trials, **options):
    ours = weighted(problem, mechanism, trials=20_000, **options).records[0]
    counted = jb.error_probability(problem, mechanism, trials=plain_trials, seed=1, **options).records[0]
    assert ours["reliable"] and counted["error"] * plain_trials > 100
    noise = math.hypot(ours["stderr"], counted["stderr"])
    assert abs(ours["error"] - counted["error"]) <= 4 * noise
    assert abs(ours["simple_regret"] / counted["simple_regret"] - 1) <= 8 * noise / counted["error"]


@pytest.mark.parametrize(
    "row", [row for row in reference("errors") if row["problem"] == "easy"], ids=lambda r: r["rounds"]
)
def test_uniforms_exact_errors_down_to_1e_37(row):
    found = weighted(EASY, jb.Uniform(), rounds=int(row["rounds"]), trials=100_000).records[0]
    assert abs(found["error"] - float(row["error"])) <= 4 * found["stderr"] <= 4 * 0.03 * found["error"]


@pytest.mark.parametrize("mechanism", [SE, jb.RCB()], ids=repr)
def test_adaptive_mechanisms_reach_ten_per_cent_at_10_000_rounds(mechanism):
    found = weighted(EASY, mechanism, rounds=10_000, trials=100_000).records[0]
    assert 0 < found["stderr"] <= 0.1 * found["error"] < 1e-20


@pytest.mark.parametrize(
    ("mechanism", "horizon", "trials"),
    [
        (SE, {"rounds": 1300}, 10**7),
        (jb.RCB(), {"rounds": 700}, 400_000),
        (jb.RCB(eta=1), {"rounds": 1700}, 400_000),
        (jb.EpsilonFirst(epsilon=0.9), {"budget": 300.5}, 30_000),
    ],
    ids=repr,
)
def test_it_agrees_with_counting(mechanism, horizon, trials):
    assert_agrees_with_counting(EASY, mechanism, trials, **horizon)


def test_discrete_and_constant_laws_in_the_users_units_with_a_tolerance():
    reward = jb.Discrete([0, 3, 10], [[0.2, 0.3, 0.5], [0.2, 0.31, 0.49], [0.5, 0.4, 0.1], [0.3, 0.7, 0]])
    assert_agrees_with_counting(
        jb.Problem(reward, jb.Constant([4, 4, 2.5, 3])), jb.Uniform(), 400_000, rounds=80, tolerance=0.02
    )


def test_logged_rows_are_tilted_whole():
    rng = np.random.default_rng(0)
    arm, cost = rng.integers(0, 3, 90), rng.exponential(5, 90)
    problem = jb.Problem.from_samples(arm, cost * rng.uniform(0, 1 + 0.3 * arm), cost)
    assert_agrees_with_counting(problem, jb.Uniform(), 400_000, rounds=180)


def test_an_arm_that_never_varies_is_not_tilted():
    found = weighted(
        jb.Problem(jb.Discrete([0, 0.6, 1], [[0.3, 0, 0.7], [0, 1, 0]])), jb.Uniform(), rounds=402
    ).records[0]
    assert abs(found["error"] - stats.binom.cdf(120, 201, 0.7)) <= 4 * found["stderr"]


def test_many_alike_rivals_are_all_counted():
    problem = jb.Problem(jb.Bernoulli([0.7] + [0.4] * 19))
    found = weighted(problem, jb.Uniform(), rounds=8000, trials=30_000).records[0]
    assert abs(found["error"] - jb.theory.uniform_error(problem, 8000)) <= 4 * found["stderr"] < 0.2 * found["error"]


def test_chunks_and_workers_change_no_figure():
    first = weighted(EASY, jb.Uniform(), rounds=3000, trials=5000)
    assert weighted(EASY, jb.Uniform(), rounds=3000, trials=5000, chunk_size=999, workers=1).records == first.records


def test_too_few_effective_trials_give_no_narrow_interval():
    result = weighted(EASY, jb.Uniform(), rounds=10_000, trials=200)
    record = result.records[0]
    assert (record["reliable"], record["low"]) == (False, 0) and record["high"] > 1e-3 and math.isnan(record["stderr"])
    assert "cannot be trusted" in repr(result)


@pytest.mark.parametrize(
    ("problem", "options", "words"),
    [
        (reference_problem("easy", "beta"), {}, "cannot tilt a Beta law"),
        (jb.catalog.random(65), {}, "at most 64 arms"),
        (EASY, {"baseline": SE}, "cannot be paired"),
        (EASY, {"top": 2}, "one best arm"),
    ],
)
def test_what_it_cannot_do_is_refused(problem, options, words):
    with pytest.raises(ValueError, match=words):
        weighted(problem, jb.Uniform(), rounds=1000, **options)
