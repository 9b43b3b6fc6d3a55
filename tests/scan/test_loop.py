"""`jb.loop` and `jb.trace`, and each built-in mechanism's driver against that loop."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit.mechanisms.registry import BUILT_IN
from jaxbandit.pytree import pytree
from jaxbandit.runtime.jobs import make_jobs
from jaxbandit.runtime.selection import driver_for
from jaxbandit.scan.stopping import StoppingRule
from tests.helpers import assert_same_runs, driver_of, reference_problem, slow_except

TINY = reference_problem("tiny")
# On these laws every driver draws the loop's own samples.
SMOOTH = reference_problem("tiny", "beta", "beta")
HORIZONS, STEPS, TRIALS = {"rounds": 150, "budget": 40}, 200, 16

MECHANISMS = {name: cls() for name, cls in BUILT_IN.items()} | {
    "rcb": jb.RCB(alpha=0.05),
    "ucb-e": jb.UCBE(a=0.05),
    "top-two": jb.TopTwo(batches=4),
    "fixed": jb.FixedAllocation([3, 0, 1]),
}
RISING = "i-ucb c-ucb m-ucb b-greedy budget-ucb fractional-kube ucb-bv1 ucb-sc omega-ucb ratio-ucb ucb1 kl-ucb"
# For each kind of horizon, the mechanisms that each driver gets. No other pair is allowed.
DRIVERS = {
    "rounds": {
        "Merge": "rcb ucb-e",
        "Epochs": "adaptive-rcb",
        "Phases": "uniform se halving sar fixed",
        "Batches": "top-two auto",
        "Streaks": RISING,
        "Retries": "bts",
        "Scan": "ucb-bv2",
    },
    "budget": {
        "Streaks": f"rcb ucb-e {RISING}",
        "Turns": "uniform epsilon-first",
        "Retries": "bts",
        "Rationing": "se halving sar",
        "BudgetBatches": "top-two auto",
        "Scan": "ucb-bv2 kube",
    },
}
CASES = {(name, kind): driver for kind in DRIVERS for driver, names in DRIVERS[kind].items() for name in names.split()}
ONE_OF_EACH_DRIVER = ["rcb-rounds", "adaptive-rcb-rounds", "se-rounds", "top-two-rounds", "ratio-ucb-budget"]
ONE_OF_EACH_DRIVER += ["uniform-budget", "bts-budget", "ucb-bv2-rounds"]


@pytest.mark.parametrize("kind", HORIZONS)
@pytest.mark.parametrize("name", MECHANISMS)
def test_which_driver_each_built_in_gets(name, kind):
    mechanism, horizon = MECHANISMS[name], HORIZONS[kind]
    if (name, kind) not in CASES:
        with pytest.raises(ValueError, match="plans by"):
            jb.loop(SMOOTH, mechanism, **{kind: horizon})
        return
    (job,) = make_jobs(SMOOTH, mechanism, kind, [horizon])
    assert type(job.driver).__name__ == CASES[name, kind]
    assert driver_for(job.setup, "scan").__name__ == "Scan"
    assert job.setup.behaviour.reads_variances == (name in ("top-two", "auto", "ratio-ucb"))
    assert not job.may_stop


def test_known_costs_take_fractional_kube_off_its_streaks():
    problem = reference_problem("tiny", cost="constant")
    assert type(driver_of(problem, jb.FractionalKUBE(), budget=40)).__name__ == "Scan"


@pytest.mark.parametrize(("name", "kind"), slow_except(ONE_OF_EACH_DRIVER, {"-".join(case): case for case in CASES}))
def test_the_scan_runs_under_jit_and_vmap_and_the_driver_makes_the_same_trials(name, kind):
    mechanism, horizon = MECHANISMS[name], {kind: HORIZONS[kind]}
    loop = jb.loop(SMOOTH, mechanism, **horizon)

    def trial(number):
        state, pulls = jax.lax.scan(loop.step, loop.init(seed=0, trial=number), length=STEPS)
        return loop.recommend(state), loop.finish(state), pulls

    choices, runs, pulls = jax.device_get(jax.jit(jax.vmap(trial))(jnp.arange(TRIALS)))
    assert_same_runs(jb.simulate(SMOOTH, mechanism, trials=TRIALS, **horizon), runs, any_order=True)
    assert runs.ok.all() and (choices == runs.choice).all()
    # Each step makes one pull until the trial ends, and the pulls add up to its sums.
    assert ((pulls.arm >= 0) == (np.arange(STEPS) < runs.pulls.sum(1, keepdims=True))).all()
    assert (pulls.arm[:, -1] == -1).all()
    by_arm = pulls.arm[:, :, None] == np.arange(3)
    for values, sums in (
        (1, runs.pulls),
        (pulls.reward[..., None], runs.reward_sum),
        (pulls.cost[..., None], runs.cost_sum),
    ):
        np.testing.assert_allclose((by_arm * values).sum(1, dtype=float), sums, rtol=1e-5, atol=1e-6)


def test_the_loop_takes_traced_seeds_and_hyperparameters_and_large_trial_numbers():
    @jax.jit
    def pulls(seed, eta):
        loop = jb.loop(TINY, jb.RCB(eta=eta), rounds=50)
        return loop.finish(jax.lax.scan(loop.step, loop.init(seed, 3), length=50)[0]).pulls

    assert pulls(7, 2.0).tolist() == jb.simulate(TINY, jb.RCB(eta=2), rounds=50, trials=16, seed=7).pulls[3].tolist()
    bits = jb.loop(TINY, jb.Uniform(), rounds=5).init(trial=3 * 2**32 + 2**31).bits
    assert (bits.trial_high.item(), bits.trial_low.item()) == (3, 2**31)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: jb.loop(TINY, jb.RCB(eta=[1, 2]), rounds=9), "one value of each hyperparameter"),
        (lambda: jb.loop(TINY, jb.RCB(), rounds=[9, 10]), "one horizon"),
        (lambda: jb.loop(TINY, jb.RCB()), "either rounds or budget"),
        (lambda: jb.loop(TINY, jb.RCB, rounds=9), "is a class"),
        (lambda: jb.loop(TINY, jb.RCB(), rounds=9).init(trial=-1), "trial must be from 0"),
        (lambda: jax.jit(jb.loop(TINY, jb.RCB(), rounds=9).init)(0, 0.5), "traced trial must be one integer"),
        (lambda: jb.trace(TINY, jb.RCB(), rounds=10**8), "would pass the limit"),
        (lambda: jb.regret(TINY, jb.RCB(), rounds=9, driver="merge"), "unknown driver"),
    ],
)
def test_mistakes_are_named(call, words):
    with pytest.raises((ValueError, TypeError), match=words):
        call()


def test_a_trace_is_that_trial_with_its_state():
    table = jb.trace(SMOOTH, jb.SuccessiveElimination(), rounds=5000, trial=7)
    runs = jb.simulate(SMOOTH, jb.SuccessiveElimination(), rounds=5000, trials=TRIALS)
    assert list(table) == ["round", "arm", "reward", "cost", "state[0]", "state[1]", "state[2]"]
    assert table["round"].tolist() == list(range(1, runs.pulls[7].sum() + 1))
    np.testing.assert_allclose(table.groupby("arm").reward.sum(), runs.reward_sum[7], rtol=1e-5)
    alive = table.iloc[:, 4:].to_numpy()
    (live, pulls), _ = jb.SuccessiveElimination().schedule(jb.Task(3, 5000))
    assert alive.sum(1)[[live * pulls - 2, live * pulls - 1, -1]].tolist() == [3, 2, 1]
    assert alive[-1].argmax() == runs.choice[7]


def test_the_trace_of_a_failed_trial_shows_the_pulls_before_it():
    class Late(jb.IndexMechanism):
        def index(self, stats):
            return jnp.where(stats.t < 6, stats.pulls, jnp.nan)

    with pytest.warns(UserWarning, match="chose no arm in round 6"):
        assert len(jb.trace(TINY, Late(), rounds=20)) == 5


def test_a_new_stopping_rule_is_one_class():
    @pytree
    class UntilPaid(StoppingRule):
        reads_stats = True

        def allows(self, clock, stats):
            return super().allows(clock, stats) & (stats.reward_sum.max(0) < 5)

    rule, (job,) = UntilPaid.of(TINY, 100), make_jobs(TINY, jb.RCB(), "rounds", [100])
    assert driver_for(job.setup._replace(stoppings=[rule]), "auto").__name__ == "Scan"
    loop = replace(jb.loop(TINY, jb.RCB(), rounds=100), stopping=rule)
    state, pulls = jax.lax.scan(loop.step, loop.init(), length=100)
    assert loop.finish(state).reward_sum.max() == 5 and pulls.reward[(pulls.arm >= 0).sum() - 1] == 1
