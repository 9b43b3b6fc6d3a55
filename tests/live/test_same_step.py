"""An agent that is told a trace's pulls asks for that trace's arms."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit.mechanisms.registry import BUILT_IN
from tests.helpers import reference_problem, slow_except

TINY = reference_problem("tiny")
MEANS = np.array([0.3, 0.5, 0.4])
UNIT = {"reward_bounds": (0, 1), "cost_bounds": (0, 1)}
NO_ORACLE = {"rcb": {"alpha": 0.5}, "ucb-e": {"a": 0.5}, "ucb-bv1": {"min_cost": 0.3}}
EVERY = {name: cls(**NO_ORACLE.get(name, {})) for name, cls in BUILT_IN.items()}
EVERY |= {"halving-afresh": jb.SequentialHalving(reuse=False), "fixed": jb.FixedAllocation([3, 1, 2])}


def assert_follows(problem, mechanism, horizon, seed=3, is_told_horizon=True, **stated):
    trace = jb.trace(problem, mechanism, seed=seed, **horizon)
    names = ["x", "y", "z"]
    agent = jb.Agent(mechanism, names, seed=seed, **(horizon if is_told_horizon else {}), **stated)
    asked = []
    for pull in trace.itertuples():
        asked.append(agent.ask())
        agent.tell(names[pull.arm], pull.reward, pull.cost)
    assert asked == [names[arm] for arm in trace.arm]
    assert len(set(asked)) == 3
    assert agent.is_going != is_told_horizon
    return agent


def cases():
    for name, mechanism in EVERY.items():
        for kind, horizon in (("rounds", 400), ("budget", 200)):
            if mechanism.plans_by in (None, kind):
                yield f"{name}-{kind}", (mechanism, {kind: horizon})


@pytest.mark.parametrize(("mechanism", "horizon"), slow_except(["auto-budget", "se-rounds"], dict(cases())))
def test_every_built_in_asks_for_the_arms_of_its_trace(mechanism, horizon):
    assert_follows(TINY, mechanism, horizon, **UNIT)


PRICED = jb.Problem(jb.Bernoulli(MEANS), jb.Constant([2, 4, 3]))
REAL = jb.Problem(jb.Beta(4 * MEANS, 2 + 0 * MEANS), jb.Beta([2, 3, 2.5], [2, 2, 2]))
SIGNED = jb.Problem(jb.Gaussian([0, -0.1, -0.2], sd=1))
DOLLARS = jb.Problem(jb.Discrete([0, 20, 80], np.c_[1 - MEANS, MEANS / 2, MEANS / 2]), jb.Constant([2, 4, 3]))
CHEAPEST = jb.Problem(jb.Constant([1, 2, 1.5]), jb.Bernoulli(MEANS))
OTHER_LAWS = {
    "rcb-nothing-stated": (TINY, EVERY["rcb"], {"rounds": 400}, {}),
    "auto-nothing-stated": (TINY, jb.Auto(), {"rounds": 1500}, {}),
    "auto-endless": (TINY, jb.Auto(), {"budget": 700}, {"is_told_horizon": False}),
    "auto-unit-costs": (jb.Problem(jb.Bernoulli(MEANS)), jb.Auto(), {"rounds": 1500}, {}),
    "auto-real": (REAL, jb.Auto(), {"budget": 400}, {}),
    "auto-signed": (SIGNED, jb.Auto(), {"rounds": 800}, {}),
    "auto-dollars": (DOLLARS, jb.Auto(), {"budget": 3000}, {"known_costs": [2, 4, 3]}),
    "rcb-unit-costs": (jb.Problem(jb.Bernoulli(MEANS)), EVERY["rcb"], {"rounds": 400}, {}),
    "rcb-known-rewards": (CHEAPEST, EVERY["rcb"], {"rounds": 400}, {"known_rewards": {"y": 2, "x": 1, "z": 1.5}}),
    "ucb1-signed": (SIGNED, jb.UCB1(), {"rounds": 400}, {}),
    "ratio-ucb-real": (REAL, jb.RatioUCB(), {"budget": 200}, {}),
    "kl-ucb-dollars": (DOLLARS, jb.KLUCB(), {"rounds": 400}, {"reward_bounds": (0, 80), "known_costs": [2, 4, 3]}),
    "kube-priced": (PRICED, jb.KUBE(), {"budget": 601}, {"known_costs": [2, 4, 3]}),
    "epsilon-first-priced": (PRICED, jb.EpsilonFirst(), {"budget": 601}, {"known_costs": [2, 4, 3]}),
    "bts-real": (REAL, jb.BudgetedThompson(), {"budget": 200}, UNIT),
    "bts-signed": (SIGNED, jb.BudgetedThompson(), {"rounds": 400}, {"reward_bounds": (-math.inf, math.inf)}),
}


@pytest.mark.parametrize(("problem", "mechanism", "horizon", "stated"), slow_except(["rcb-unit-costs"], OTHER_LAWS))
def test_it_follows_a_trace_on_other_laws(problem, mechanism, horizon, stated):
    assert_follows(problem, mechanism, horizon, **stated)


class Loyal(jb.Mechanism):
    """It reads its state, its memory and the last arm, and names the arm whose last two pulls paid most."""

    def init(self, task, bits):
        return {"paid": True}

    def step(self, state, stats, bits, task):
        return state, jnp.where(state["paid"], stats.last_arm, jb.choose.best(stats.memory - stats.pulls / 50, bits))

    def observe(self, state, arm, reward, cost, bits):
        return {"paid": reward > 0}

    def init_arm(self):
        return 1.0

    def observe_arm(self, memory, reward, cost):
        return memory / 2 + reward


@pytest.mark.parametrize("has_x64", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_users_mechanism_follows_its_trace_one_pull_at_a_time_or_all_at_once(has_x64):
    with jax.enable_x64(has_x64):
        assert_follows(TINY, Loyal(), {"rounds": 200}, **UNIT)
        trace = jb.trace(TINY, Loyal(), rounds=200, seed=3)
        for told in (50, 121, 199):
            agent = jb.Agent(Loyal(), 3, rounds=200, seed=3, **UNIT)
            agent.tell(trace.arm[:told], trace.reward[:told], trace.cost[:told])
            assert agent.ask() == trace.arm[told]
