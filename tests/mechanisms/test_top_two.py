"""`TopTwo` and `Auto` under a budget, and `Auto` where its samples say little."""

import jax
import numpy as np
import pytest

import jaxbandit as jb
from tests import oracle
from tests import oracle_selection as plain

UNEVEN = jb.Problem(jb.Beta([2, 3, 2, 4], [30, 3, 7, 2]), jb.Beta([2, 4, 3, 6], [28, 3, 8, 2]))


@pytest.mark.parametrize(
    ("mechanism", "warm_up", "choose"),
    [(jb.TopTwo(), 9, plain.top_two_arm), (jb.Auto(), 3, plain.auto_arm)],
    ids=["TopTwo", "Auto"],
)
def test_under_a_budget_each_equals_its_scalar_reference(mechanism, warm_up, choose):
    budget, runs = 35, jax.device_get(jb.simulate(UNEVEN, mechanism, budget=35, trials=32))

    def pulls_made(draws, by_money, top_of):
        n = np.full(len(draws), warm_up)
        while (spend := np.array([draws[arm, :pulls, 1].sum() for arm, pulls in enumerate(n)])).sum() < budget:
            n[choose(draws, n, spend if by_money else n, top_of)] += 1
        return n.tolist()

    # Below 256 pulls, every batch is a single pull.
    short = np.flatnonzero(runs.pulls.sum(1) < 256)
    assert len(short) >= 24
    draws, pulls = oracle.samples(UNEVEN, 0, 32, 1024), runs.pulls.tolist()
    assert all(pulls[trial] in plain.outcomes(pulls_made, draws[trial], True) for trial in short)
    assert sum(pulls[trial] == pulls_made(draws[trial], False, plain.TopOf()) for trial in short) < len(short) / 4


def three_arms(values, probs, costs):
    return jb.Problem(jb.Discrete(values, probs), jb.Constant(costs))


def test_auto_waits_for_a_cheap_arm_that_seldom_pays():
    # The other arms' samples are all but equal, so they have no variance to lend.
    problem = three_arms([0, 0.5, 1], [[0, 1, 0], [0, 0.01, 0.99], [0.98, 0, 0.02]], [1, 1, 0.01])
    assert jb.error_probability(problem, jb.Auto(), budget=60, trials=512).table.high[0] < 0.03


def test_auto_gives_an_arm_that_never_pays_far_less_than_its_even_share():
    problem = three_arms([0, 0.5, 1], [[1, 0, 0], [0.5, 0, 0.5], [0.52, 0, 0.48]], [1, 1, 1])
    assert jb.simulate(problem, jb.Auto(), budget=3000, trials=512).pulls[:, 0].mean() < 1000 / 5


def test_auto_tells_apart_arms_that_never_vary():
    problem = three_arms([0, 0.999, 1], [[0, 1, 0], [0, 0, 1], [0, 1, 0]], [1, 1, 1])
    for budget in (3, 10, 300):
        assert (jb.simulate(problem, jb.Auto(), budget=budget, trials=512).choice == 1).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    "problem",
    [
        jb.Problem(jb.Gaussian([0, -0.2, -0.3, -0.5, -1, -1], [1, 1, 2, 1, 0.5, 1])),
        jb.Problem(
            jb.Gaussian([0.1, 0.8, 6, 0.07, -2, 0], [0.1, 1, 10, 0.1, 10, 1]), jb.Constant([0.1, 1, 10, 0.1, 10, 1])
        ),
    ],
)
def test_auto_beats_taking_turns_on_rewards_that_may_be_negative(problem):
    turns, auto = jb.error_probability(problem, [jb.Uniform(), jb.Auto()], budget=700, trials=4000).records
    assert auto["high"] < turns["low"] / 2
