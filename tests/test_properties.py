"""What holds for every mechanism on any problem."""

import itertools

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxbandit as jb
from jaxbandit.mechanisms.registry import BUILT_IN
from tests.helpers import assert_same_means, laws, log_of, logged_rows, slow_except

ARMS = 5
# Each compilation takes seconds, so each mechanism meets one pair of families, and every pair meets several.
FAMILIES = [
    ("bernoulli", "beta"),
    ("log", "log"),
    ("discrete", "constant"),
    ("bernoulli", "bernoulli"),
    ("beta", "discrete"),
]
CASES = {case[0]: case for case in zip(BUILT_IN, itertools.cycle(FAMILIES))}
MAY_LEAVE_ROUNDS = "se", "sar", "halving"
MAY_LEAVE_BUDGET = "kube", "fractional-kube", "epsilon-first"


@st.composite
def problems(draw, reward, cost):
    """A problem, and the same with its arms in another order."""
    order = np.array(draw(st.permutations(range(ARMS))))
    if reward == "log":
        rows = draw(logged_rows(ARMS))
        return log_of(rows), log_of(rows[order]), order
    problem = jb.Problem(draw(laws(reward, ARMS)), draw(laws(cost, ARMS, least=0.0625)))

    def reordered(law):
        if isinstance(law, jb.Discrete):
            return jb.Discrete(law.values, law.probs[order])
        return jb.Beta(law.a[order], law.b[order]) if isinstance(law, jb.Beta) else type(law)(law.mean[order])

    return problem, jb.Problem(reordered(problem.reward), reordered(problem.cost)), order


@pytest.mark.parametrize(("name", "families"), slow_except(["se", "rcb", "ucb1", "kl-ucb", "ucb-e"], CASES))
@settings(max_examples=6)
@given(data=st.data(), size=st.integers(3, 30), seed=st.integers(0, 2**32 - 2))
def test_pulls_add_up_budgets_hold_and_the_order_of_the_arms_is_nothing(name, families, data, size, seed):
    (problem, other, order), mechanism = data.draw(problems(*families)), BUILT_IN[name]()
    mechanism = {"rcb": jb.RCB(alpha=0.3), "ucb-e": jb.UCBE(a=0.3)}.get(name, mechanism)
    by_rounds = mechanism.plans_by == "rounds" or (name in MAY_LEAVE_ROUNDS and data.draw(st.booleans()))
    horizon = {"rounds": ARMS * size} if by_rounds else {"budget": size * problem.cost.mean.mean()}
    runs, again = (
        jax.device_get(jb.simulate(one, mechanism, trials=1000, seed=seed + i, **horizon))
        for i, one in enumerate((problem, other))
    )
    assert runs.ok.all() and ((runs.choice >= 0) & (runs.choice < ARMS)).all()
    for sums, law in ((runs.reward_sum, problem.reward), (runs.cost_sum, problem.cost)):
        assert ((sums >= 0) & (sums <= runs.pulls * law.scale * (1 + 1e-6))).all()  # false for a NaN
    if "rounds" in horizon:
        made = runs.pulls.sum(1)
        assert (runs.pulls > 0).all() and (
            made <= ARMS * size if name in MAY_LEAVE_ROUNDS else made == ARMS * size
        ).all()
    else:
        over = runs.cost_sum.sum(1) / horizon["budget"] - 1
        if name in MAY_LEAVE_BUDGET and families[1] == "constant":
            assert (over <= 1e-6).all() and (-over * horizon["budget"] < problem.cost.mean.min()).all()
        else:
            assert (over >= -1e-6).all() and (over * horizon["budget"] < problem.cost.scale).all()
    # 22 mechanisms, 6 problems each and 10 columns
    assert_same_means(np.c_[runs.pulls[:, order], runs.chosen[:, order]], np.c_[again.pulls, again.chosen], tests=1320)
