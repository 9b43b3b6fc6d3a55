"""Sharing out a batch."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import jaxbandit as jb
from tests.helpers import assert_frequencies, slow, slow_except
from tests.live.test_agent import NAMES, UNIT, log, told
from tests.live.test_same_step import EVERY


@given(pulls=st.integers(1, 10**9), spend=st.floats(1e-9, 1e15), rows=st.sampled_from([0, 2, 200]))
def test_a_split_adds_up_to_exactly_the_request(pulls, spend, rows):
    agent = told(jb.Auto(), *log(rows))
    by_pulls, by_spend = agent.ask(pulls=pulls), agent.ask(spend=spend)
    assert list(by_pulls.index) == list(by_spend.index) == NAMES
    assert by_pulls.sum() == pulls and by_spend.sum() == sum(by_spend[::-1]) == spend
    assert by_pulls.dtype == np.int64 and by_pulls.min() >= 0 and by_spend.min() >= 0


def frozen_ucb1(pulls, rewards, costs, more):
    """UCB1 on arms whose means never move, a pull at a time."""
    n = np.array(pulls)
    for t in range(n.sum() + 1, n.sum() + more + 1):
        n[((rewards + np.sqrt(2 * np.log(t) / n)) / costs).argmax()] += 1
    return n - pulls


def test_a_split_counts_the_pulls_of_the_rule_on_frozen_means():
    agent = told(jb.UCB1(), *log([50, 80, 20], rewards=(0.5, 0.5, 0.6), costs=(0.5, 0.45, 0.6)), **UNIT)
    pulls, rewards, costs = (agent.table[column].to_numpy() for column in ("pulls", "reward", "cost"))
    exact = {more: frozen_ucb1(pulls, rewards / pulls, costs / pulls, more) for more in (200, 300, 30_000)}
    assert agent.ask(pulls=300).tolist() == exact[300].tolist()
    assert exact[300].min() > 0
    # A large batch is planned in a thousand runs, so an arm may be out by one or two of them.
    np.testing.assert_allclose(agent.ask(pulls=30_000), exact[30_000], atol=60)
    money = exact[30_000] * costs / pulls
    np.testing.assert_allclose(agent.ask(spend=money.sum()), money, atol=money.sum() / 500)
    assert agent.ask(pulls=100, pending=agent.ask(pulls=200)).tolist() == (exact[300] - exact[200]).tolist()


def test_pending_pulls_spread_the_asks():
    agent, under_way = told(jb.UCB1(), *log([30, 0, 0]), **UNIT), []
    for _ in range(2):
        under_way.append(agent.ask(pending=under_way))
    assert sorted(under_way) == ["y", "z"]
    for pending, words in [(["w"], "unknown arm 'w'"), ({"x": -1}, "whole numbers"), ({"x": 0.5}, "whole numbers")]:
        with pytest.raises(ValueError, match=words):
            agent.ask(pending=pending)
    # These amounts are whole numbers, so they could pass for counts.
    with pytest.raises(ValueError, match="this is a split of money"):
        agent.ask(pending=jb.Agent(jb.UCB1(), NAMES).ask(spend=3 * 2**20))


def test_day_one_is_even():
    agent = jb.Agent(jb.Auto(), NAMES, budget=0.3)
    assert agent.ask(pulls=900).tolist() == [300] * 3
    np.testing.assert_allclose(agent.ask(spend=0.03), 0.01)
    np.testing.assert_allclose(jb.Agent(jb.UCB1(), NAMES, known_costs=[1, 2, 5]).ask(spend=80), [10, 20, 50], 1e-14)


@pytest.mark.parametrize("horizon", [{}, slow({"rounds": 10**9})])
def test_taking_turns_splits_pulls_evenly_and_money_by_cost(horizon):
    agent = told(jb.Uniform(), *log(50, costs=(0.02, 0.5, 0.9)), **horizon)
    for pulls in (9, 3_000, 9_000, 3 * 10**8):
        assert agent.ask(pulls=pulls).tolist() == [pulls // 3] * 3
    np.testing.assert_allclose(agent.ask(spend=1e5), 1e5 * agent.table.cost / agent.spent, rtol=0.004)


@pytest.mark.parametrize("fault", ["is new", "has paid nothing", "has cost nothing", "has one pull"])
def test_an_arm_of_which_little_is_known_gets_a_part_of_the_batch_but_not_all(fault):
    agent = told(jb.Auto(), *log([2_000, 2_000, 0], rewards=(0.5, 0.52, 0.5)))
    rows = {"has paid nothing": ([0] * 3, [0.5, 0.2, 0.7]), "has cost nothing": ([0.5, 0.1], 0), "has one pull": (1, 1)}
    agent.tell("z", *rows.get(fault, ([], [])))
    assert agent.ask() == "z"
    shares = agent.ask(spend=5_000) / 5_000
    assert shares["z"] > 0.001 and shares[["x", "y"]].sum() > 0.3


def test_new_arms_get_equal_parts_and_leave_some_for_an_arm_that_began_badly():
    agent = jb.Agent(jb.Auto(), 5)
    agent.tell(0, 0, 0.5)
    first, *others = agent.ask(pulls=1_000)
    assert first > 50 and max(others) - min(others) <= 1


def test_an_arm_that_has_long_paid_nothing_gets_little_of_a_huge_batch():
    agent = told(jb.Auto(), *log([300, 300, 0], rewards=(0.5, 0.55, 0.5)))
    agent.tell("z", 0, 0.5, times=100)
    assert agent.ask(pulls=10**8)["z"] < 10**7


@pytest.mark.slow
def test_thompson_sampling_shares_a_batch_by_each_arms_chance_of_being_best():
    ones, zeros = np.array([30, 25, 4]), np.array([70, 75, 16])
    agent = jb.Agent(jb.BudgetedThompson(), NAMES, reward_bounds=(0, 1))
    agent.tell(NAMES * 2, [1] * 3 + [0] * 3, times=np.r_[ones, zeros])
    beliefs = stats.beta(1 + ones, 1 + zeros)
    chances = integrate.quad_vec(lambda x: beliefs.pdf(x) * beliefs.cdf(x).prod() / beliefs.cdf(x), 0.01, 1)[0]
    assert_frequencies(agent.ask(pulls=1_000), chances)
    assert_frequencies(agent.ask(pulls=1_002 * 10**5) // 10**5, chances)


@pytest.mark.slow
def test_a_split_goes_through_the_phases_of_a_schedule_and_counts_results_in_hand():
    """The schedule is [(3, 250), (2, 124)]."""
    agent = told(jb.SuccessiveElimination(), *log([100, 300, 20], rewards=(0.4, 0.6, 0.1)), rounds=1_000)
    assert agent.ask(pulls=80).tolist() == [0, 0, 80]
    assert agent.ask(pulls=578).tolist() == [274, 74, 230]


def test_a_batch_that_cannot_be_split_is_refused():
    agent = told(jb.UCB1(), *log(10), rounds=100, **UNIT)
    for batch, error, words in [
        ({"pulls": 71}, ValueError, "70 rounds left"),
        ({"pulls": 70, "pending": ["x"]}, ValueError, "69 rounds left"),
        ({"pulls": 0}, ValueError, "pulls must be from 1"),
        ({"pulls": 2.5}, ValueError, "whole number"),
        ({"spend": -1}, ValueError, "must be positive"),
        ({"spend": math.nan}, ValueError, "must be finite"),
        ({"pulls": 1, "spend": 1}, TypeError, "not both"),
    ]:
        with pytest.raises(error, match=words):
            agent.ask(**batch)
    with pytest.raises(ValueError, match="has 7 of its budget left"):
        told(jb.UCB1(), NAMES, 1, budget=10).ask(spend=7.01)


@pytest.mark.parametrize("mechanism", slow_except([], {name: [one] for name, one in EVERY.items()}))
def test_every_built_in_finds_a_clear_winner_in_five_batches(mechanism):
    rng, rates = np.random.default_rng(0), pd.Series({"x": 0.2, "y": 0.7, "z": 0.3})
    kind = mechanism.plans_by or "rounds"
    agent = jb.Agent(mechanism, NAMES, **{kind: 5_000}, **UNIT)
    for _ in range(5):
        shares = agent.ask(pulls=900)
        arms = shares.index.repeat(shares)
        agent.tell(arms, rng.random(900) < rates[arms], rng.random(900) < 0.8)
    assert agent.best == "y" and agent.pulls == 4_500
