"""What a user may tell an agent, what it refuses, and what it concludes."""

import copy
import math
import pickle
from decimal import Decimal

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxbandit as jb
from jaxbandit.kernels.forms import gpu_form
from jaxbandit.planning.live.ledger import Ledger, Results
from tests.helpers import compilations, slow

NAMES = ["x", "y", "z"]
UNIT = {"reward_bounds": (0, 1), "cost_bounds": (0, 1)}


def log(pulls, rewards=(0.3, 0.6, 0.3), costs=(0.5, 0.5, 0.7), seed=0):
    """Real-valued rows, sorted by arm."""
    rng, arm = np.random.default_rng(seed), np.repeat(range(3), pulls)
    reward, cost = (rng.beta(2 * np.take(means, arm), 2 - 2 * np.take(means, arm)) for means in (rewards, costs))
    return np.take(NAMES, arm), reward, cost


def told(mechanism, *rows, **options):
    agent = jb.Agent(mechanism, NAMES, **options)
    agent.tell(*rows)
    return agent


@given(
    rows=st.lists(st.tuples(st.integers(0, 2), st.floats(-9, 9), st.floats(0, 9), st.integers(1, 3)), min_size=2),
    cut=st.floats(0, 1),
    offset=st.sampled_from([0, 1e6]),
)
def test_a_ledger_holds_the_moments_of_its_rows_however_they_are_cut(rows, cut, offset):
    arm, reward, cost, times = map(np.array, zip(*rows, strict=True))
    values, ledger = np.array([reward + offset, cost]), Ledger.empty(3)
    for part in np.split(np.arange(len(arm)), [1 + int(cut * (len(arm) - 2))]):
        ledger = ledger.plus(Results(arm[part], values[:, part], times[part]))
    for number in np.unique(arm):
        own = values.repeat(times, 1)[:, arm.repeat(times) == number]
        scatter = np.cov(own, ddof=0) * own.shape[1]
        assert ledger.pulls[number] == own.shape[1]
        np.testing.assert_allclose(ledger.sums[:, number], own.sum(1), atol=1e-9)
        np.testing.assert_allclose(ledger.squares[:, number], scatter[[0, 1, 0], [0, 1, 1]], atol=1e-5)


FORMS = {
    "lists": (["x", "z", "x"], [1, 0.5, 2], [2, 1, 1]),
    "tuples and a generator": (("x", "z", "x"), (one for one in [True, 0.5, Decimal(2)]), (2, 1, 1)),
    "arrays": (np.array(["x", "z", "x"]), np.float32([1, 0.5, 2]), np.array([2, 1, 1])),
    "pandas": (
        pd.Series(["x", "z", "x"], dtype="category"),
        pd.Series([1, 0.5, 2], index=[9, 3, 5], dtype="Float64"),
        pd.Series([2, 1, 1], dtype="Int64"),
    ),
}


@pytest.mark.parametrize("rows", FORMS.values(), ids=FORMS)
def test_arrays_of_any_kind_are_matched_by_position(rows):
    expected = pd.DataFrame(
        {"pulls": [2, 0, 1], "reward": [3, 0, 0.5], "cost": [3.0, 0, 1], "ratio": [1, np.nan, 0.5]},
        pd.Index(NAMES, name="arm"),
    )
    pd.testing.assert_frame_equal(told(jb.UCB1(), *rows).table, expected)


def test_a_single_value_stands_for_every_row_and_a_missing_cost_is_1_or_the_known_one():
    agent = jb.Agent(jb.UCB1(), [7, "7", np.int64(0)], budget=50)
    agent.tell(7, [1, 0, 1])
    agent.tell(["7", 0, 0], 1, times=[4, 2, 0])
    agent.tell([], [], [])
    assert agent.arms == [7, "7", 0]
    assert agent.table[["pulls", "reward", "cost"]].to_numpy().tolist() == [[3, 2, 3], [4, 4, 4], [2, 2, 2]]
    assert repr(agent) == "<Agent of UCB1() on 3 arms: 9 pulls, 9 of 50 spent>"
    assert told(jb.UCB1(), ["z", "x"], 1, known_costs=pd.Series({"z": 5, "y": 1, "x": 2})).spent == 7


BAD_RESULTS = [
    (("w", 1, 1), ValueError, "unknown arm 'w'; the agent's arms are 'x', 'y', 'z'"),
    ((["x", 0], [1, 1], [1, 1]), ValueError, "unknown arm 0"),
    ((None, 1, 1), TypeError, "string or an integer, not None"),
    ((pd.Series(["x", None]), 1, 1), ValueError, "unknown arm nan"),
    (("x", math.nan, 1), ValueError, "reward of arm 'x' is nan"),
    (("x", 1, math.inf), ValueError, "cost of arm 'x' is inf"),
    (("x", 1, -0.5), ValueError, "is -0.5, but a cost cannot be negative"),
    ((NAMES, [1, 1, 1], [1, 1, -1]), ValueError, "cost of arm 'z' at position 2 is -1"),
    ((NAMES, np.ma.array([1, 1, 1], mask=[0, 1, 0]), 1), ValueError, "reward of arm 'y' at position 1 is nan"),
    ((NAMES, pd.Series([1, None, 1], dtype="Int64"), 1), ValueError, "at position 1 is nan"),
    ((NAMES, 1, pd.array([1, 1, None], "Int64")), ValueError, "at position 2 is nan"),
    ((NAMES, [1, None, 1], 1), TypeError, "reward must be a number, not None"),
    (("x", "1", 1), TypeError, "reward must be a number, not '1'"),
    (("x", 1, np.array([1], "timedelta64[ns]")), TypeError, "cost must hold numbers"),
    (("x", 1j, 1), TypeError, "must be a number"),
    (("x", 10**400, 1), ValueError, "too large"),
    (("x", 1.01, 1), ValueError, r"is 1.01, which is outside reward_bounds=\(0, 1\)"),
    (("x", 1, 2), ValueError, "outside cost_bounds"),
    ((NAMES, [1, 1], 1), ValueError, "arm has 3, reward has 2"),
    ((NAMES, np.ones((3, 1)), 1), ValueError, "flat array"),
    ((set(NAMES), 1, 1), TypeError, "string or an integer"),
]


@pytest.mark.parametrize(("rows", "error", "words"), BAD_RESULTS, ids=[words for *_, words in BAD_RESULTS])
def test_a_refused_result_leaves_the_agent_as_it_was(rows, error, words):
    agent = told(jb.UCB1(), *log(5), **UNIT)
    before = pickle.dumps(agent)
    with pytest.raises(error, match=words):
        agent.tell(*rows)
    assert pickle.dumps(agent) == before


def test_results_that_contradict_what_the_mechanism_needs_are_refused():
    agent = jb.Agent(jb.OmegaUCB(), NAMES, reward_bounds=(0, 1))
    agent.tell("x", 1)
    with pytest.raises(ValueError, match=r"needs costs from 0 to 1.* make the agent with cost_bounds="):
        agent.tell("x", 1, 0.5)
    for times in (-1, 0.5, 10**9):
        with pytest.raises(ValueError, match=r"times counts pulls|the limit is"):
            agent.tell("x", 1, times=times)
    assert agent.pulls == 1
    with pytest.raises(ValueError, match="not what known_costs says"):
        told(jb.UCB1(), "y", 1, 3, known_costs=[1, 2, 3])


class Peeker(jb.UCB1):
    def prepare(self, problem, task):
        return self if problem.ratios.max() > 1 else jb.Uniform()


class Pacer(jb.Mechanism):
    def step(self, state, stats, bits, task):
        return state, (task.spent > task.budget / 2).astype(int)


class Counter(jb.Mechanism):
    def step(self, state, stats, bits, task):
        return state, (stats.round > task.rounds // 2).astype(int)


BAD_AGENTS = [
    (jb.RCB(), {"rounds": 99}, ValueError, r"RCB\(eta=16.0\) is an oracle"),
    (jb.UCBE(), {"rounds": 99}, ValueError, "is an oracle"),
    (jb.UCBBV1(), UNIT, ValueError, "is an oracle"),
    (Peeker(), {}, ValueError, "true mean"),
    (jb.RCB(alpha=[1, 2]), {}, ValueError, "one value of each"),
    (jb.Auto, {}, TypeError, "is a class"),
    (jb.SuccessiveElimination(), {}, ValueError, "give the agent rounds= or budget="),
    (jb.KUBE(), {}, ValueError, "give the agent budget="),
    (jb.KUBE(), {"rounds": 99}, ValueError, "plans by budget"),
    (Pacer(), {}, ValueError, "plans by its horizon"),
    (Counter(), {}, ValueError, "plans by its horizon"),
    (jb.KLUCB(), {}, ValueError, "make the agent with reward_bounds="),
    (jb.MUCB(), {"reward_bounds": (-1, 1)}, ValueError, "can be negative"),
    (jb.BudgetedThompson(), {}, ValueError, "give reward_bounds="),
    (jb.Auto(), {"rounds": 99, "budget": 9}, TypeError, "either rounds or budget"),
    (jb.Auto(), {"rounds": [99]}, TypeError, "one horizon"),
    (jb.Auto(), {"budget": 0}, ValueError, "must be positive"),
    (jb.Auto(), {"seed": -1}, ValueError, "seed must be from 0"),
    (jb.Auto(), {"reward_bounds": 1}, TypeError, r"such as \(0, 1\)"),
    (jb.Auto(), {"reward_bounds": (1, 0)}, ValueError, "from a low value"),
    (jb.Auto(), {"cost_bounds": (-1, 1)}, ValueError, "cannot be negative"),
    (jb.Auto(), {"known_costs": [1, 2]}, ValueError, "3 arms but 2 known_costs"),
    (jb.Auto(), {"known_costs": {"x": 1, "z": 1}}, ValueError, "no value for arm 'y'"),
    (jb.Auto(), {"known_costs": [1, 0, 1]}, ValueError, "must be positive"),
    (jb.Auto(), {"arms": ["x"]}, ValueError, "number of arms must be from 2"),
    (jb.Auto(), {"arms": "xyz"}, TypeError, "list of names"),
    (jb.Auto(), {"arms": ["x", "x"]}, ValueError, "2 arms are named 'x'"),
    (jb.Auto(), {"arms": [0.5, 1.5]}, TypeError, "string or an integer"),
]


@pytest.mark.parametrize(("mechanism", "options", "error", "words"), BAD_AGENTS, ids=[one[-1] for one in BAD_AGENTS])
def test_an_agent_that_cannot_work_is_refused_at_once(mechanism, options, error, words):
    with pytest.raises(error, match=words):
        jb.Agent(mechanism, **{"arms": NAMES} | options)


def test_asking_changes_nothing_and_a_copy_goes_on_alike_without_compiling():
    agent, rng = told(jb.Auto(), *log(200)), np.random.default_rng(1)
    first = agent.ask(), agent.ask(pulls=100).tolist()
    twins = [agent, pickle.loads(pickle.dumps(agent)), copy.copy(agent)]
    assert [(one.ask(), one.ask(pulls=100).tolist()) for one in twins] == [first] * 3
    with compilations() as seen:
        for reward, cost in rng.uniform(0, 3, (40, 2)):
            (arm,) = {one.ask() for one in twins}
            for one in twins:
                one.tell(arm, reward, cost)
    assert not seen and [one.pulls for one in twins] == [640] * 3


def test_the_order_of_the_results_does_not_matter_to_auto():
    rows, order = log([300, 60, 200]), np.random.default_rng(0).permutation(560)
    first, second = told(jb.Auto(), *rows), jb.Agent(jb.Auto(), NAMES)
    for part in np.array_split(order, 7):
        second.tell(*(column[part] for column in rows))
    assert first.ask() == second.ask() and first.ask(pulls=300).equals(second.ask(pulls=300))


@pytest.mark.parametrize("loss", [0, slow(0.3)])
def test_auto_and_its_test_decide_alike_in_any_units(loss):
    """One arm's rewards are all equal, so the test has to guess how far its next one may lie."""
    names, reward, cost = log(40, seed=2)
    reward, order = np.where(names == "x", 0.25, reward) - loss, np.arange(120).reshape(3, -1).T
    found = []
    for reward_unit, cost_unit in [(1, 1), (3e7, 1e-6), (1e-6, 7e9)]:
        agent, stops = jb.Agent(jb.Auto(), NAMES), []
        for rows in np.split(order.ravel(), 10):
            agent.tell(names[rows], reward[rows] * reward_unit, cost[rows] * cost_unit)
            stops.append([agent.can_stop(delta) for delta in (0.9, 0.3, 0.1, 0.01, 1e-4)])
        found.append((stops, agent.best, agent.ask(spend=50 * cost_unit) / cost_unit))
    assert 0 < np.mean(found[0][0]) < 1
    for stops, best, shares in found[1:]:
        assert (stops, best) == found[0][:2]
        np.testing.assert_allclose(shares, found[0][2], atol=0.7)


def test_it_stops_where_the_published_statistic_passes_its_threshold():
    agent = jb.Agent(jb.UCB1(), ["a", "b"])
    assert agent.best is None and not agent.can_stop()
    agent.tell(["a", "a", "b", "b"], [1, 0, 1, 0], times=[60, 140, 90, 110])
    ones = np.array([60, 140, 90, 110])
    evidence = (ones * np.log(ones / np.array([75, 125, 75, 125]))).sum()
    edge = (1 + np.log(400)) / np.exp(evidence)
    assert agent.can_stop(edge * 1.05) and not agent.can_stop(edge * 0.95) and agent.best == "b"
    assert agent.can_stop(edge * 0.95, tolerance=0.1)
    with pytest.raises(ValueError, match="delta must lie between 0 and 1"):
        agent.can_stop(5)


class Stubborn(jb.UCB1):
    def recommend(self, state, stats, bits):
        return jnp.zeros(bits.shape, int)


def test_best_is_the_mechanisms_choice_until_the_test_is_sure_of_another():
    agent = jb.Agent(Stubborn(), ["a", "b"])
    agent.tell("b", 0)
    assert agent.best == "b"
    agent.tell(["a", "a", "b", "b"], [1, 0, 1, 0], times=[500, 500, 510, 490])
    assert agent.best == "a" and not agent.can_stop()
    assert agent.can_stop(tolerance=0.3) and agent.best == "b"
    agent.tell("a", 0)
    assert agent.best == "a"
    agent.tell("b", 1, times=200)
    assert agent.best == "b"


@pytest.mark.parametrize("mechanism", [jb.UCB1(), slow(jb.IUCB()), slow(jb.BGreedy(alpha=0)), slow(jb.RatioUCB())])
def test_an_arm_that_missed_its_opening_pull_gets_it(mechanism):
    assert told(mechanism, *log([20, 0, 20]), **UNIT).ask() == "y"


@pytest.mark.parametrize(
    ("mechanism", "horizon"),
    [
        (jb.SuccessiveElimination(), {"rounds": 400}),
        slow(jb.SequentialHalving(reuse=False), {"rounds": 400}),
        slow(jb.SuccessiveAcceptsRejects(), {"rounds": 400}),
        slow(jb.SuccessiveElimination(), {"budget": 220}),
        slow(jb.SequentialHalving(), {"budget": 220}),
        slow(jb.AdaptiveRCB(), {"rounds": 400}),
    ],
)
def test_a_schedule_waits_for_an_arm_whose_results_are_late(mechanism, horizon):
    """Counted by the round, the first phase would be over before the best arm had been heard."""
    rng, means = np.random.default_rng(0), {"x": 0.3, "y": 0.2, "z": 0.8}
    agent = jb.Agent(mechanism, NAMES, **horizon, **UNIT)
    agent.tell(["x"] * 160 + ["y"] * 160, rng.random(320) < 0.25, rng.random(320) < 0.5)
    while agent.is_going:
        arm = agent.ask()
        agent.tell(arm, rng.random() < means[arm], rng.random() < 0.5)
    assert agent.best == "z" and agent.table.pulls["z"] >= 40
    assert agent.pulls == 400 if "rounds" in horizon else agent.spent == 220
    for batch in ({}, {"pulls": 1}, {"spend": 1}):
        with pytest.raises(ValueError, match="no more pulls"):
            agent.ask(**batch)
    pulls = agent.pulls
    agent.tell("x", 1, 1)
    assert agent.pulls == pulls + 1 and agent.best == "z" and not agent.is_going


@pytest.mark.parametrize("size", [399, slow(30_000)])
def test_elimination_makes_the_same_choices_in_whatever_order_the_arms_report(size):
    problem, rounds = jb.Problem(jb.Bernoulli([0.5, 0.52, 0.48]), jb.Bernoulli([0.5] * 3)), size + 1
    trace = jb.trace(problem, jb.SuccessiveElimination(), rounds=rounds)
    agent, early = (
        jb.Agent(jb.SuccessiveElimination(), 3, rounds=rounds, **UNIT),
        trace[:-9].sort_values(["arm", "round"]),
    )
    for part in np.array_split(np.arange(len(early)), 5):
        agent.tell(*early[["arm", "reward", "cost"]].to_numpy()[part].T)
    for pull in trace[-9:].itertuples():
        assert agent.ask() == pull.arm
        agent.tell(pull.arm, pull.reward, pull.cost)
    assert not agent.is_going


@pytest.mark.slow
def test_a_log_that_is_sorted_by_arm_does_not_cut_the_turns_short():
    rewards = np.r_[np.full(100, 0.5), np.full(100, 0.4), 0, np.full(99, 0.9)]
    assert told(jb.EpsilonFirst(), np.repeat(NAMES, 100), rewards, budget=1000).ask() == "z"


class Lost(jb.IndexMechanism):
    def index(self, stats):
        return stats.pulls * jnp.nan


def test_a_mechanism_that_chooses_no_arm_is_reported():
    with pytest.raises(ValueError, match="chose no arm"):
        told(Lost(), NAMES, 1).ask()


@pytest.mark.slow
def test_the_gpus_form_decides_alike():
    agent = told(jb.Auto(), *log(200))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("jaxbandit.runtime.devices.gpu_form", lambda _: gpu_form(True))
        twin = told(jb.Auto(), *log(200))
        found = twin.ask(), twin.ask(pulls=100).tolist(), twin.can_stop()
    assert found == (agent.ask(), agent.ask(pulls=100).tolist(), agent.can_stop())
