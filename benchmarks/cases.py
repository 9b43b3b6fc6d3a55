"""The cases. A contender takes (trials, seed) and returns its estimate, a standard error and its pulls a trial."""

import math
import tempfile
from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

import jaxbandit as jb
from benchmarks import numpy_budgeted, random_problems

PAPER_ETAS = [9 / 16, *2.0 ** np.arange(12), 2.0**20]


class Contender(NamedTuple):
    name: str
    run: Callable
    trials: int
    compiles: bool = True
    study: tuple | None = None  # for jaxbandit's own: the problem, the mechanism, the kind of horizon, and [horizon]


def errors(problem, mechanism, rounds, trials, name="jaxbandit", checkpoint=False):
    def run(trials, seed):
        with tempfile.TemporaryDirectory() as folder:
            options = {"seed": seed, "progress": False, "checkpoint": f"{folder}/run.json" if checkpoint else None}
            result = jb.error_probability(problem, mechanism, rounds=rounds, trials=trials, **options)
        record = (result.where(eta=16) if mechanism.swept else result).records[0]
        return record["error"], record["stderr"], rounds * len(result.records)

    return Contender(name, run, trials, study=(problem, mechanism, "rounds", [rounds]))


def baseline_errors(name, problem, mechanism, rounds, batch, batches=1):
    def run(trials, seed):
        one_batch = import_module(f"benchmarks.{name.lower()}_baselines").choices
        choices = [one_batch(problem, mechanism, rounds, batch, seed * batches + i) for i in range(batches)]
        error = 1 - problem.correct()[np.concatenate(choices)].mean()
        return error, math.sqrt(error * (1 - error) / trials), rounds

    return Contender(name, run, batch * batches, compiles=name != "NumPy")


def rcb(arms, rounds, trials):
    problem = jb.catalog.xia2016(arms)
    return [
        errors(problem, jb.RCB(), rounds, trials),
        errors(problem, jb.RCB(eta=PAPER_ETAS), rounds, trials // 10, name="jaxbandit, 14 etas"),
        baseline_errors("NumPy", problem, jb.RCB(), rounds, 8192 if arms == 10 else 4096),
        baseline_errors("Numba", problem, jb.RCB(), rounds, trials // 25),
        baseline_errors("JAX", problem, jb.RCB(), rounds, 2048 if arms == 10 else 256),
    ]


def against_numpy(problem, mechanism, rounds, trials, batch, batches=1):
    return [
        errors(problem, mechanism, rounds, trials),
        baseline_errors("NumPy", problem, mechanism, rounds, batch, batches),
    ]


def our_regrets(problem, policy, kind, horizon, trials):
    def run(trials, seed):
        (record,) = jb.regret(problem, policy, **{kind: horizon}, trials=trials, seed=seed, progress=False).records
        return record["regret"], record["stderr"], record["mean_rounds"]

    return Contender("jaxbandit", run, trials, study=(problem, policy, kind, [horizon]))


def regrets(arms, policy, budget, trials, batch):
    problem = jb.catalog.xia2016(arms)

    def numpy(trials, seed):
        regret, rounds = numpy_budgeted.regrets(problem, policy, budget, trials, seed)
        return regret.mean(), regret.std() / math.sqrt(trials), rounds.mean()

    return [our_regrets(problem, policy, "budget", budget, trials), Contender("NumPy", numpy, batch, compiles=False)]


def against_numba(problem, policy, trials, batch, rounds=10_000):
    def numba(trials, seed):
        regret = import_module("benchmarks.numba_baselines").regrets(problem, policy, rounds, trials, seed)
        return regret.mean(), regret.std() / math.sqrt(trials), rounds

    return [our_regrets(problem, policy, "rounds", rounds, trials), Contender("Numba", numba, batch)]


class OwnRCB(jb.IndexMechanism):
    """RCB at η = 16 on the 10-arm instance, from the public names alone."""

    alpha: float = 16 * 10_000 / 105_225
    local = True

    def index(self, stats):
        radius = jnp.sqrt(self.alpha * stats.pulls)
        reward, cost = stats.reward_sum + radius, stats.cost_sum - radius
        return jnp.where(cost <= 0, 1e37, reward) / jnp.where(cost <= 0, stats.pulls, cost)


INDEX_POLICIES = {
    "i-ucb": jb.IUCB(),
    "c-ucb": jb.CUCB(),
    "m-ucb": jb.MUCB(alpha=0.25),
    "budget-ucb": jb.BudgetUCB(),
    "fractional-kube": jb.FractionalKUBE(),
    "ucb-bv1": jb.UCBBV1(min_cost=0.4),
    "ucb-sc": jb.UCBSC(),
    "omega-ucb": jb.OmegaUCB(),
}
TEN, BETA = jb.catalog.xia2016(), jb.catalog.xia2016(family="beta")


def random_cases(seed):
    """The cases against Numba, with names like m-ucb-10-close. The seed draws their problems."""
    # For 10 arms and for 50: our trials, and Numba's.
    sizes = {"rcb": [(32_000, 4000), (24_000, 2000)], "bts": [(512, 100), (256, 30)]}
    policies = {
        "rcb": jb.RCB(alpha=1.5),
        **INDEX_POLICIES,
        "ucb-bv1": jb.UCBBV1(),
        "bts": jb.BudgetedThompson(),
    }
    return {
        f"{name}-{arms}-{gaps}": against_numba(random_problems.bernoulli(gaps, arms, seed), policy, *trials)
        for name, policy in policies.items()
        for arms, trials in zip((10, 50), sizes.get(name, [(4000, 1000), (2000, 500)]), strict=True)
        for gaps in random_problems.GAPS
    }


CASES = {
    "rcb-10": rcb(10, 10_000, 200_000),
    "rcb-50": rcb(50, 35_000, 50_000),
    "rcb-beta-10": against_numpy(BETA, jb.RCB(), 10_000, 40_000, 2048),
    "uniform-10": against_numpy(TEN, jb.Uniform(), 10_000, 20_000_000, 16_384, 100),
    "se-10": against_numpy(TEN, jb.SuccessiveElimination(), 10_000, 4_000_000, 8192, 24),
    **{f"{name}-10": regrets(10, policy, 2_000, 12_000, 4096) for name, policy in INDEX_POLICIES.items()},
    **{f"{name}-50": regrets(50, policy, 2_000, 4_000, 1024) for name, policy in INDEX_POLICIES.items()},
    "m-ucb-50-long": regrets(50, INDEX_POLICIES["m-ucb"], 100_000, 4_000, 512),
    "bts-10": regrets(10, jb.BudgetedThompson(), 2_000, 2_000, 512),
    "bts-50": regrets(50, jb.BudgetedThompson(), 2_000, 500, 128),
    "ratio-ucb-10": regrets(10, jb.RatioUCB(), 2_000, 12_000, 4096),
    "halving-10": against_numpy(TEN, jb.SequentialHalving(), 10_000, 4_000_000, 8192, 40),
    "sar-10": against_numpy(TEN, jb.SuccessiveAcceptsRejects(), 10_000, 2_000_000, 8192, 16),
    "adaptive-rcb-10": against_numpy(TEN, jb.AdaptiveRCB(), 10_000, 50_000, 4096),
    "top-two-10": against_numpy(TEN, jb.TopTwo(), 10_000, 50_000, 4096, 2),
    "auto-10": against_numpy(TEN, jb.Auto(), 10_000, 50_000, 4096, 2),
    "own-rcb-10": [errors(TEN, jb.RCB(), 10_000, 200_000), errors(TEN, OwnRCB(), 10_000, 200_000, "a user's copy")],
    "checkpoint": [
        errors(TEN, jb.RCB(), 10_000, 200_000),
        errors(TEN, jb.RCB(), 10_000, 200_000, "with a checkpoint", True),
    ],
    **{
        f"growth-{name}": [errors(jb.catalog.random(arms), jb.RCB(), rounds, trials)]
        for name, arms, rounds, trials in [
            ("usual", 20, 10**4, 50_000),
            ("trials", 20, 10**4, 500_000),
            ("rounds", 20, 10**5, 50_000),
            ("arms", 200, 10**5, 50_000),
        ]
    },
    "memory": [errors(TEN, jb.RCB(), 500, 10**power, name=f"jaxbandit, 1e{power} trials") for power in (4, 7)],
    **random_cases(seed=0),
}
