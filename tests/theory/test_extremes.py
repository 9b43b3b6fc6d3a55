"""Near a tie the divergences are quadratic in the gap, so the right values have closed forms."""

import numpy as np
import pytest

import jaxbandit as jb
from tests.helpers import kl

B, C, theory = jb.Bernoulli, jb.Constant, jb.theory


def close(value, rel=1e-3):
    return pytest.approx(value, rel=rel, abs=0)


@pytest.mark.parametrize("gap", [1e-5, 1e-8, 1e-11])
@pytest.mark.parametrize(
    ("reward", "cost", "random"),
    [(0.5, 0.5, "both"), (0.3, 0.8, "reward"), (0.3, 0.8, "cost"), (1e-11, 0.8, "both"), (0.6, 1 - 2e-8, "both")],
)
def test_near_a_tie_the_rates_follow_their_series(reward, cost, random, gap):
    rewards, costs = [reward, reward * (1 - gap)], [cost, cost]
    problem = jb.Problem((C if random == "cost" else B)(rewards), (C if random == "reward" else B)(costs))
    # The relative variance of the ratio, for one pull.
    variance = (random != "cost") * (1 - reward) / reward + (random != "reward") * (1 - cost) / cost
    divergence = gap**2 / (2 * variance)
    shares, rate = theory.optimal_allocation(problem)
    assert theory.lower_bound_rate(problem) == close(divergence)
    assert theory.regret_lower_bound(problem) == close(reward * gap / divergence)
    assert rate == close(divergence / 4) and shares == close([0.5, 0.5], 0.01)


def test_a_horizon_beyond_reach_is_refused():
    with pytest.raises(ValueError, match="not within 1e18 rounds"):
        theory.sufficient_rounds(jb.Problem(B([0.5, 0.5 - 1e-11])), jb.Uniform(), 0.05)


@pytest.mark.parametrize("unit", [1e-14, 1e14])
@pytest.mark.parametrize("stated", [False, True])
def test_the_rates_ignore_the_units(unit, stated):
    rewards, scale = [0.6, 0.4, 0.4], {"scale": max(1, unit)} if stated else {}
    plain = jb.Problem(B(rewards))
    costly = jb.Problem(B(rewards), C([unit] * 3, **scale))
    paying = jb.Problem(jb.Discrete([0, unit], [[1 - p, p] for p in rewards], **scale))
    for problem in (costly, paying):
        assert theory.optimal_allocation(problem).rate == close(0.0140051, 1e-5)
    assert theory.lower_bound_rate(costly) == close(kl(0.4, 0.6), 1e-9)
    assert theory.regret_lower_bound(costly) == close(theory.regret_lower_bound(plain), 1e-9)
    assert theory.uniform_error(costly, 100) == close(theory.uniform_error(plain, 100), 1e-9)


def test_arms_of_very_unlike_ratios_meet_in_the_right_place():
    shares, rate = theory.optimal_allocation(jb.Problem(B([0.6, 0.4]), C([1e-3, 1])))
    x = np.linspace(0.4, 1, 2001)[:-1]
    rates = [min(w * kl(at * 1e-3, 0.6) + (1 - w) * kl(at, 0.4) for at in x) for w in (shares[0], 0.99)]
    assert rate == close(rates[0], 1e-4) and rate > rates[1]


@pytest.mark.parametrize(("rewards", "random_arm"), [([1, 0.5], 1), ([0.5, 0], 0)])
def test_an_arm_that_never_varies_gets_no_share(rewards, random_arm):
    shares, rate = theory.optimal_allocation(jb.Problem(B(rewards)))
    assert shares[random_arm] == close(1) and rate == close(np.log(2), 1e-9)
