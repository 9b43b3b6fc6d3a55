import math

import numpy as np
import pytest
from scipy import optimize

import jaxbandit as jb
from jaxbandit.problems.laws import with_means
from tests.helpers import kl, reference, reference_problem

EASY, SE = reference_problem("easy"), jb.SuccessiveElimination()
MIXES = [("bernoulli", "bernoulli"), ("bernoulli", "constant"), ("constant", "bernoulli")]


@pytest.mark.parametrize("row", reference("problems"), ids=lambda row: row["problem"])
def test_d_star_matches_the_reference_and_a_direct_search_over_gamma(row):
    problem = reference_problem(row["problem"])
    rewards, costs, best = problem.reward.mean, problem.cost.mean, problem.ratios.argmax()

    def divergence(log_gamma, j):
        gamma = math.exp(log_gamma)
        delta = (rewards[best] * costs[j] - rewards[j] * costs[best]) / (gamma * rewards[best] + costs[best])
        if rewards[j] + delta >= 1:
            return 100 - log_gamma
        return kl(rewards[j] + delta, rewards[j]) + kl(costs[j] - gamma * delta, costs[j])

    searched = min(
        optimize.minimize_scalar(divergence, bounds=(-12, 12), args=(j,), options={"xatol": 1e-9}).fun
        for j in range(problem.arms)
        if j != best
    )
    assert jb.theory.lower_bound_rate(problem) == pytest.approx(float(row["d_star"]), rel=1e-6)
    assert jb.theory.lower_bound_rate(problem) == pytest.approx(searched, rel=1e-6)


def test_equations_45_and_46():
    # On this problem the ratios are 0.6, 1.5 and 2/3.
    assert jb.theory.lower_bound_rate(reference_problem("tiny", cost="constant")) == pytest.approx(
        kl(0.6 - 0.4 * (1.5 - 2 / 3), 0.6)
    )
    assert jb.theory.lower_bound_rate(reference_problem("tiny", reward="constant")) == pytest.approx(
        min(kl(cost - 0.4 * cost * gap / 0.6, cost) for cost, gap in [(0.5, 0.9), (0.3, 1.5 - 2 / 3)])
    )


def test_with_both_laws_random_the_bounds_are_theorems_1_to_3():
    n, k, h1, h2 = 3_000_000, 5, 1264.0625, 800
    rewards, costs = EASY.reward.mean, EASY.cost.mean
    rho = ((0.6 * costs - rewards * 0.4) / (1 + rewards + costs))[1:]
    theorem_1 = 2 * sum(math.exp(2 * r**2) * math.exp(-2 * r**2 * 20_000 / k) for r in [rho.min(), *rho])
    expected = [
        (jb.Uniform(), 20_000, theorem_1),
        (SE, 20_000, 2 * k * (k - 1) * math.exp(-2 * (20_000 - k) / (h2 * math.log(2 * k)))),
        (jb.RCB(alpha=1000), n, 4 * n * k * math.exp(-1000 / 50)),
        (jb.RCB(eta=0.5), n, 4 * n * k * math.exp(-0.5 * n / h1 / 50)),
        (jb.RCB, n, 4 * n * k * math.exp(-9 * (n - k) / (800 * h1))),
    ]
    for mechanism, rounds, bound in expected:
        assert jb.theory.upper_bound(EASY, mechanism, rounds) == pytest.approx(bound, rel=1e-9, abs=0)


@pytest.mark.parametrize(("laws", "rho", "mean"), [(MIXES[1], 0.3 / 0.8, 0.3), (MIXES[2], 0.3 / 0.9, 0.7)])
def test_the_section_6_forms_by_hand(laws, rho, mean):
    problem = jb.Problem(with_means([0.7, 0.2], laws[0]).with_scale(1), with_means([0.3, 0.5], laws[1]).with_scale(1))
    rho *= (0.7 * 0.5 - 0.2 * 0.3) / 0.3
    h1, n = max(0.3**-2, rho**-2) + rho**-2, 200
    found = [jb.theory.upper_bound(problem, mechanism, n) for mechanism in (jb.Uniform(), SE, jb.RCB)]
    expected = [
        2 * math.exp(2 * rho**2 - rho**2 * n),
        2 * math.exp(-(n - 2) * rho**2 / math.log(4)),
        4 * n * math.exp(-9 * (n - 2) * mean**2 / (200 * h1)),
    ]
    np.testing.assert_allclose(found, expected, rtol=1e-9)


@pytest.mark.parametrize("laws", MIXES, ids="-".join)
@pytest.mark.parametrize("seed", range(4))
def test_no_simulated_error_lies_above_its_bound(laws, seed):
    rng = np.random.default_rng(seed)
    rewards, costs = np.r_[0.9, rng.uniform(0.1, 0.5, 2)], np.r_[0.6, rng.uniform(0.6, 0.9, 2)]
    problem = jb.Problem(with_means(rewards, laws[0]), with_means(costs, laws[1]))
    for mechanism in (jb.Uniform(), SE, jb.RCB(eta=0.55)):
        rounds = [jb.theory.sufficient_rounds(problem, mechanism, error) for error in (0.99, 0.1)]
        result = jb.error_probability(
            problem, mechanism, rounds=rounds, trials=64 if type(mechanism) is jb.RCB else 4000
        )
        assert (result.table.high <= jb.theory.upper_bound(problem, mechanism, rounds)).all()


@pytest.mark.parametrize("mechanism", [jb.Uniform(), SE, jb.RCB, jb.RCB(eta=0.3)], ids=repr)
def test_sufficient_rounds_are_the_fewest(mechanism):
    rounds = jb.theory.sufficient_rounds(EASY, mechanism, 1e-3)
    before, at = jb.theory.upper_bound(EASY, mechanism, [rounds - 1, rounds])
    assert before > 1e-3 >= at


def test_theory_ignores_the_units():
    small, large = (jb.Problem(EASY.reward, jb.Constant(np.array([4, 5, 5, 6, 8]) * unit)) for unit in (1 / 8, 100))
    assert jb.theory.lower_bound_rate(large) == pytest.approx(jb.theory.lower_bound_rate(small))
    assert jb.theory.upper_bound(large, jb.RCB, 10**6) == pytest.approx(jb.theory.upper_bound(small, jb.RCB, 10**6))


TIED = jb.Problem(jb.Bernoulli([0.5, 0.1, 0.5]), names=["a", "b", "c"])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: jb.theory.upper_bound(EASY, jb.RCB(), 10**6), "eta <= 9/16"),
        (lambda: jb.theory.upper_bound(EASY, jb.RCB(eta=9 / 16), 10**6), "eta <= 9/16"),
        (lambda: jb.theory.upper_bound(EASY, jb.RCB(alpha=9), 20_229), "holds from 20,230 rounds"),
        (lambda: jb.theory.upper_bound(EASY, jb.RCB(alpha=[1, 2]), 10**6), "one value at a time"),
        (lambda: jb.theory.upper_bound(EASY, SE, 5), "holds from 6 rounds"),
        (lambda: jb.theory.upper_bound(EASY, type("Mine", (jb.RCB,), {})(), 50), "not Mine"),
        (lambda: jb.theory.upper_bound(TIED, SE, 100), "arms a and c share the best ratio"),
        (lambda: jb.theory.upper_bound(jb.Problem(jb.Constant([1, 2])), SE, 100), "nothing to bound"),
        (lambda: jb.theory.sufficient_rounds(EASY, jb.RCB(alpha=1), 0.1), "grows with the rounds"),
        (lambda: jb.theory.sufficient_rounds(EASY, SE, 5), "between 0 and 1"),
        (lambda: jb.theory.lower_bound_rate(TIED), "share the best ratio"),
        (lambda: jb.theory.lower_bound_rate(reference_problem("easy", cost="beta")), "the cost is Beta"),
        (lambda: jb.theory.lower_bound_rate(jb.Problem(jb.Bernoulli([1, 0.5]))), "arm 0's reward is always 1"),
    ],
)
def test_a_theorem_that_does_not_apply_gives_no_number(call, words):
    with pytest.raises(ValueError, match=words):
        call()
