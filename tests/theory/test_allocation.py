import numpy as np
import pytest
from scipy import optimize

import jaxbandit as jb
from jaxbandit.problems import tilts
from jaxbandit.problems.outcomes import factors
from tests.helpers import kl, reference_problem


def test_it_matches_scipys_constrained_optimiser():
    problem, best = reference_problem("easy"), 0
    rewards, costs = problem.reward.mean, problem.cost.mean

    def least(function, low, high):
        return optimize.minimize_scalar(function, bounds=(low, high), options={"xatol": 1e-9}).fun

    def divergence(arm, x):
        return least(lambda y: kl(x * y, rewards[arm]) + kl(y, costs[arm]), 1e-6, min(1, 1 / x) - 1e-6)

    def rates(shares):
        return np.array(
            [
                least(
                    lambda x, j=j: shares[best] * divergence(best, x) + shares[j] * divergence(j, x),
                    problem.ratios[j],
                    1.5,
                )
                for j in range(1, 5)
            ]
        )

    found = optimize.minimize(
        lambda z: -z[-1],
        [0.2] * 5 + [0],
        bounds=[(1e-3, 1)] * 5 + [(0, None)],
        constraints=[
            {"type": "eq", "fun": lambda z: z[:-1].sum() - 1},
            {"type": "ineq", "fun": lambda z: 100 * rates(z) - z[-1]},
        ],
        options={"ftol": 1e-10},
    )
    ours = jb.theory.optimal_allocation(problem)
    assert ours.rate == pytest.approx(found.x[-1] / 100, rel=1e-4)
    np.testing.assert_allclose(ours.shares, found.x[:-1], atol=2e-3)


def test_the_rate_is_the_slope_of_the_simulated_error():
    problem = reference_problem("tiny")
    shares, rate = jb.theory.optimal_allocation(problem)
    table = jb.error_probability(problem, jb.FixedAllocation(shares), rounds=[4000, 8000], method="importance").table
    # The error is about exp(−rate·n)/√n.
    slope = np.log(table.error[0] / table.error[1] / 2**0.5)
    assert abs(slope - 4000 * rate) < 4 * np.hypot(*(table.stderr / table.error))


def test_beta_arms_have_their_moment_generating_function():
    from scipy.special import hyp1f1

    parts = factors(jb.Problem(jb.Beta([0.2, 3], [1.8, 2]), jb.Constant([0.5, 1])))
    found = tilts.log_mgf(parts, np.array([[7.0, -4.0], [2.0, 0.0]]))
    np.testing.assert_allclose(found, np.log(hyp1f1([0.2, 3], [2, 5], [7, -4])) + np.array([1, 0]))


@pytest.mark.parametrize("rounds", [4, 5, 6, 101, 10**9])
def test_fixed_shares_use_every_round_and_miss_no_arm(rounds):
    shares = np.array([0.3, 0, 0.3, 0.4])
    pulls = np.array(jb.simulate(jb.catalog.random(4), jb.FixedAllocation(shares), rounds=rounds, trials=1).pulls[0])
    assert pulls.sum() == rounds and (abs(pulls - 1 - shares * (rounds - 4)) < 1).all()
