"""A real experiment must not go on for ever."""

import numpy as np
import pytest

import jaxbandit as jb
from tests.helpers import slow
from tests.live.test_agent import NAMES, told


def clear_results():
    """Two arms that the test can tell apart, and a hopeless one that has had only its warm-up."""
    arm = np.repeat(range(3), [200, 200, 3])
    rng = np.random.default_rng(0)
    return np.take(NAMES, arm), rng.normal(np.take([0, -0.6, -30], arm), 1), rng.uniform(1.99, 2.01, len(arm))


def test_the_arm_that_alone_holds_up_the_test_is_asked_for():
    agent = told(jb.Auto(), *clear_results())
    assert agent.ask(pulls=100)["z"] == 0
    assert not agent.can_stop()
    assert agent.ask() == "z" and agent.ask(pending={"z": 3}) != "z"
    assert agent.ask(pulls=2).tolist() == [0, 0, 2]
    assert agent.ask(pulls=100)["z"] == 3
    assert agent.ask(spend=200)["z"] == pytest.approx(agent.table.cost["z"])
    agent.tell("z", [-29, -30, -31], 2)
    assert agent.ask() != "z"
    assert agent.can_stop() and agent.best == "x"


def test_the_test_changes_no_ask_while_the_runner_up_holds_it_up_too():
    agent = told(jb.Auto(), *clear_results())
    agent.tell("y", 0.5, 2, times=200)
    before = agent.ask(pulls=100)
    assert not agent.can_stop()
    assert agent.ask(pulls=100).equals(before)


@pytest.mark.parametrize(
    ("mechanism", "horizon"), [(jb.Auto(), {}), slow(jb.SuccessiveElimination(), {"budget": 100})], ids=repr
)
def test_an_arm_that_never_costs_anything_is_not_asked_for_without_end(mechanism, horizon):
    agent = told(mechanism, ["x", "y"] * 3, [0.1, 0.2, 0.3] * 2, [1, 2, 3] * 2, **horizon)
    agent.tell("z", 0, 0, times=9_999)
    assert agent.ask() == "z"
    agent.tell("z", 0, 0)
    with pytest.raises(ValueError, match="arm 'z' has cost nothing in 10,000 pulls"):
        agent.ask()
    assert agent.ask(spend=10).sum() == 10
    agent.tell("z", 0, 1)
    assert agent.ask() in NAMES
