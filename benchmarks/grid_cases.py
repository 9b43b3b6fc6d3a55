"""The grid: each family of mechanisms over laws, arms and rounds, on random problems drawn from a seed."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

import jaxbandit as jb
from benchmarks import random_problems
from jaxbandit.cli.parse import mechanism


class Case(NamedTuple):
    spec: str  # as after -m
    law: str = "bernoulli"
    arms: int = 10
    rounds: int = 10_000  # under a budget, those of taking turns
    feature: str = "error"
    trials: int | None = None  # None: as many as keep NumPy busy for some seconds
    gaps: str = "close"
    seed: int = 0

    @property
    def name(self):
        trials = "" if self.trials is None else f"/{self.trials}-trials"
        return f"{self.feature}/{self.spec}/{self.law}/{self.arms}x{self.rounds}{trials}/{self.gaps}"

    @property
    def mechanism(self) -> Any:
        return mechanism(self.spec)

    @property
    def problem(self):
        return _problem(self.law, self.arms, self.gaps, self.seed)

    @property
    def budget(self):
        return float(f"{self.rounds * self.problem.cost.mean.mean():.3g}")


@cache
def _problem(law, arms, gaps, seed):
    rng = np.random.default_rng([seed, arms])
    reward, cost = random_problems.means(gaps, arms, rng)
    match law:
        case "bernoulli":
            return jb.Problem(jb.Bernoulli(reward), jb.Bernoulli(cost))
        case "constant":
            return jb.Problem(jb.Bernoulli(reward), jb.Constant(cost))
        case "hundredfold":
            # The rewards are those of the other laws, in proportion to costs that span a factor of 100.
            apart = rng.permutation(np.geomspace(0.008, 0.8, arms))
            return jb.Problem(jb.Bernoulli((reward / cost * apart).clip(max=1)), jb.Constant(apart))
        case "plain":
            return jb.Problem(jb.Bernoulli(0.7 * reward / cost if gaps == "close" else reward))
        case "plain-gaussian":
            return jb.Problem(jb.Gaussian(reward / cost if gaps == "close" else 4 * reward))
        case "pair":
            # Means as far apart as 0.1 and 0.9 allow little more than this correlation.
            return jb.Problem(jb.BernoulliPair(reward, cost, correlation=0.1))
        case "beta":
            return jb.Problem(*(jb.Beta(3 * m, 3 - 3 * m) for m in (reward, cost)))
        case "gaussian":
            # The ratios are moved to either side of 0, and every pull costs 1, as in the literature.
            return jb.Problem(jb.Gaussian(reward / cost - 1, sd=rng.uniform(0.5, 1.5, arms)))
        case "poisson":
            return jb.Problem(stats.poisson(5 * reward), _lognormal(cost, rng))
        case "lognormal":
            return jb.Problem(_lognormal(reward, rng), _lognormal(cost, rng))
        case "discrete":
            probs = (np.c_[(1 - m) ** 3, 3 * m * (1 - m) ** 2, 3 * m * m * (1 - m), m**3] for m in (reward, cost))
            return jb.Problem(*(jb.Discrete([0, 0.3, 0.7, 1], each) for each in probs))
    return jb.Problem.from_samples(*random_problems.log_rows(reward, cost, min(2000 * arms, 10**6), rng))


def _lognormal(means, rng):
    s = rng.uniform(0.5, 1, len(means))
    return stats.lognorm(s, scale=means * np.exp(-(s**2) / 2))


_LAWS = ["constant", "pair", "discrete", "beta", "log"]
# NumPy takes seconds for each thousand rounds that it must make one at a time, so most such cases have only this many.
_STEPS = 2000
_PHASED = [(10, 100), (2, 10**4), (10, 10**4), (200, 10**4), (200, 10**6), (2000, 10**5)]


def _family(feature, spec, shapes, laws=(), rounds=10_000):
    """Bernoulli arms in each shape, and then 10 arms of each law for so many `rounds`."""
    return [Case(spec, "bernoulli", *shape, feature) for shape in shapes] + [
        Case(spec, law, 10, rounds, feature) for law in laws
    ]


_EITHER_GAPS = [
    *_family("error", "rcb", [(2, 100), (10, 100), (10, 10**4), (200, 1000), (200, 10**4)], _LAWS, _STEPS),
    *_family("error", "rcb", [(2000, 10**4), (2000, 10**5)]),
    *_family("error", "uniform", _PHASED, ["pair", "beta", "log"]),
    *_family("error", "se", _PHASED, ["constant", "discrete", "beta", "log"]),
    *_family("error", "halving", [(10, 100), (2000, 10**5)]),
    *_family("error", "sar", [(10, 100), (200, 10**4)]),
    *_family("error", "adaptive-rcb", [(2, _STEPS), (10, 10**4), (200, 10**4)]),
    *_family("error", "auto", [(2, 100), (10, 10**4), (200, 10**4), (10, 10**6)], ["discrete", "beta", "log"]),
    *_family("error", "top-two", [(10, 100), (2000, 20_000)]),
    *_family("regret", "m-ucb", [(2, _STEPS), (10, 100), (200, 10**4), (2000, 10**4)], _LAWS, _STEPS),
    *_family("regret", "ratio-ucb", [(10, 100), (200, 10**4)], ["log"], _STEPS),
    *_family("regret", "ucb-bv2", [(10, _STEPS), (200, _STEPS)]),
    *_family("regret", "kube", [(10, 1000), (200, 1000)]),
    *_family("regret", "bts", [(2, _STEPS), (10, 100), (200, 1000)], ["beta"], _STEPS),
    *_family("regret", "b-greedy", [(10, 100), (10, _STEPS), (2000, 10**4)], ["log"], _STEPS),
    *_family("regret", "uniform", [(10, 100), (10, 10**4), (2000, 10**5)], ["log"]),
    *_family("regret", "epsilon-first", [(10, 10**4), (200, 10**5)], ["beta"]),
    *_family("error", "ucb-e", [(10, _STEPS), (200, 10**4)], ["plain"], _STEPS),
    *_family("regret", "ucb1", [(10, _STEPS)], ["plain"], _STEPS),
    *(Case(spec, "plain", 50, 5000, "regret") for spec in ("ucb1", "kl-ucb")),
    *_family("regret", "kl-ucb", [], ["plain"], _STEPS),
    *(Case("bts", "plain-gaussian", arms, _STEPS, "regret") for arms in (10, 50)),
    # Each cap is far enough out that most trials stop before it, unless two of the best arms nearly tie.
    *_family("delta", "auto", [(10, 10**6), (50, 10**6)], ["plain"], 10**6),
    *_family("delta", "auto", [], ["gaussian", "beta"], 10**5),
    *_family("delta", "uniform", [(10, 10**6)], ["plain"], 10**6),
    Case("uniform", "gaussian", 10, 10**5, "delta"),
    Case("rcb", rounds=300_000, trials=100),
    Case("adaptive-rcb", rounds=10**5, trials=100),
    Case("m-ucb", rounds=30_000, feature="regret", trials=100),
    *(Case(spec, rounds=300, trials=10**6) for spec in ("rcb", "se", "auto")),
    Case("rcb", rounds=2000, feature="sweep", trials=1000),
    Case("rcb", arms=200, feature="sweep", trials=100),
    *(Case(spec, rounds=_STEPS, feature="simulate") for spec in ("rcb", "se")),
    Case("rcb", feature="cli", trials=10**6),
    Case("rcb", "gaussian", rounds=_STEPS),
    *(Case(spec, "gaussian") for spec in ("rcb", "uniform", "se")),
    Case("rcb", "poisson", rounds=_STEPS),
    Case("se", "lognormal"),
    *_family("budget", "auto", [(10, 10**4), (50, 10**4), (10, 10**6)], ["beta", "log", "hundredfold"]),
    Case("top-two", feature="budget"),
    *_family("budget", "se", [(10, 1000), (10, 10**6), (50, 10**5)], ["hundredfold", "gaussian", "beta", "log"]),
    *_family("budget", "halving", [(10, 10**4), (50, 10**5)]),
]
# On a spread problem a search would have nearly no errors to find.
_CLOSE_ONLY = [
    # The horizons are long enough for a rare error, since a common one would be counted plainly.
    *(
        Case(spec, rounds=rounds, feature="importance", trials=10**5)
        for spec, rounds in [("rcb", 30_000), ("se", 300_000)]
    ),
    Case("rcb", rounds=3000, feature="tune"),
    *(Case(spec, feature="plan") for spec in ("se", "auto")),
]


def grid(seed):
    """Close and spread problems take turns down the list, so two seeds in a row give each case both kinds."""
    return [
        *(case._replace(seed=seed, gaps=random_problems.GAPS[(seed + i) % 2]) for i, case in enumerate(_EITHER_GAPS)),
        *(case._replace(seed=seed) for case in _CLOSE_ONLY),
    ]
