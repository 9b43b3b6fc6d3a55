"""How often importance sampling's 95% interval holds the true error of an awkward problem, where it says "reliable".

`python -m benchmarks.coverage_importance [SEED [REPEATS]]` takes about four minutes. The seed draws the problems; the
method was developed on seed 0.
"""

import itertools
import math
import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import stats

import jaxbandit as jb
from jaxbandit.problems.laws import Floats

SEED, REPEATS, TRIALS = 1, 12, 10_000
# Beyond this many draws of a rare outcome, the chance is far below any error here.
MOST_RARE_DRAWS = 24


class Case(NamedTuple):
    name: str
    problem: jb.Problem
    mechanism: jb.Mechanism
    horizon: dict[str, float]
    exact: float | None = None  # None if the answer must come from many plain trials
    plain_trials: int = 10**6


class Score(NamedTuple):
    truth: float
    rows: int
    reliable: int
    covered: int  # of the reliable rows
    informative: int  # of the other rows: as informative as counting


def sums(values: list[float], probs: list[float], pulls: int) -> tuple[Floats, Floats]:
    """Every sum of so many pulls, and its probability. All but the first two outcomes are rare."""
    rare = [range(MOST_RARE_DRAWS + 1 if p else 1) for p in probs[2:]]
    counts = np.array([(pulls - sum(rest), *rest) for rest in itertools.product(range(pulls + 1), *rare)])
    counts, possible = counts[counts[:, 0] >= 0], np.array(probs) > 0
    return counts @ values, stats.multinomial.pmf(counts[:, possible], pulls, np.array(probs)[possible])


def enumerated_error(values: list[float], probs: list[list[float]], pulls: int, sign: int = 1) -> float:
    """The chance that arm 0 lacks the greatest sum, or with `sign=-1` the least. Ties are broken at random."""
    (own, mass), *rivals = (sums([sign * value for value in values], arm, pulls) for arm in probs)
    # Arm 0 wins a tie with the chance u, which is uniform. Three nodes integrate that exactly for up to six arms.
    nodes, weights = np.polynomial.legendre.leggauss(3)
    log_wins = np.zeros((len(nodes), len(own)))
    for theirs, their_mass in rivals:
        order = theirs.argsort()
        tail = np.r_[their_mass[order][::-1].cumsum()[::-1], 0]
        at_least, above = (tail[np.searchsorted(theirs[order], own, side)] for side in ("left", "right"))
        log_wins += np.log1p(-np.minimum(above + np.outer((nodes + 1) / 2, at_least - above), 1 - 1e-16))
    return float(weights / 2 @ -np.expm1(log_wins) @ mass)


def uniform(name: str, problem: jb.Problem, rounds: int) -> Case:
    return Case(name, problem, jb.Uniform(), {"rounds": rounds}, jb.theory.uniform_error(problem, rounds))


def coin(p: float, *rare: float) -> list[float]:
    return [1 - p - sum(rare), p, *rare]


def jackpots(name: str, sizes: list[float], probs: list[list[float]], pulls: int) -> Case:
    values = [0, 1, *sizes]
    problem, rounds = jb.Problem(jb.Discrete(values, probs)), pulls * len(probs)
    return Case(name, problem, jb.Uniform(), {"rounds": rounds}, enumerated_error(values, probs, pulls))


def bills(name: str, size: float, probs: list[list[float]], pulls: int) -> Case:
    values = [1, 2, size]
    problem, rounds = jb.Problem(jb.Constant([1] * len(probs)), jb.Discrete(values, probs)), pulls * len(probs)
    return Case(name, problem, jb.Uniform(), {"rounds": rounds}, enumerated_error(values, probs, pulls, -1))


def exact_cases(rng: np.random.Generator) -> Iterator[Case]:
    def about(value: float, factor: float = 1.3) -> float:
        return value * factor ** rng.uniform(-1, 1)

    ordinary = jb.Problem(jb.Bernoulli([0.6, *rng.uniform(0.35, 0.5, 4)]), jb.Bernoulli([0.4, 0.5, 0.5, 0.6, 0.7]))
    yield uniform("ordinary", ordinary, int(about(8000)))
    rare = jb.Problem(jb.Bernoulli([about(0.01), *rng.uniform(3e-4, 2e-3, 4)]), jb.Bernoulli([0.7] * 5))
    yield uniform("rare rewards", rare, int(about(15_000)))
    tied = jb.Problem(jb.Bernoulli([0.5, *rng.uniform(0.489, 0.491, 4)]), jb.Bernoulli([0.9] * 5))
    yield uniform("near ties", tied, int(about(600_000)))
    best, third = coin(0.6, 0), coin(about(0.45, 1.03), 0)
    yield jackpots("one jackpot", [round(about(1e4, 3))], [best, coin(0.4, about(1e-7, 3)), third], 1000)
    yield jackpots("several jackpots", [round(about(60))], [best, coin(0.4, about(2e-5, 3)), third], 1000)
    rival = coin(0.4, about(3e-8, 2))
    yield jackpots("a jackpot and luck", [round(about(140, 1.2))], [best, rival, third], 1000)
    rival = coin(about(0.515, 1.01), about(3e-8, 2))
    yield jackpots("a jackpot or luck", [round(about(1e4, 3))], [best, rival, third], 1000)
    rival = coin(0.4, about(1e-5, 2), about(2e-8, 2))
    yield jackpots("two sizes of jackpot", [round(about(120)), 10**5], [coin(0.6, 0, 0), rival], 1000)
    dear = [coin(0.6, 0), coin(about(0.55, 1.03), 0)]
    yield bills("one huge cost", round(about(5000, 3)), [coin(0.4, about(1e-7, 3)), *dear], 1000)
    yield bills("several large costs", round(about(50)), [coin(0.4, about(2e-5, 3)), *dear], 1000)

    rows, size, ones = 4000, round(about(25)), [2800, round(about(1000, 1.1))]
    counts = [[rows - ones[0], ones[0], 0], [rows - ones[1] - 1, ones[1], 1]]
    log = jb.Problem.from_samples(np.repeat([0, 1], rows), np.repeat([0, 1, size] * 2, np.ravel(counts)))
    exact = enumerated_error([0, 1, size], (np.array(counts) / rows).tolist(), 120)
    yield Case("a log with one extreme row", log, jb.Uniform(), {"rounds": 240}, exact)


def adaptive_cases(rng: np.random.Generator) -> Iterator[Case]:
    def jittered(*values: float) -> Floats:
        return np.array(values) * rng.uniform(0.93, 1.07, len(values))

    def rare() -> jb.Problem:
        return jb.Problem(jb.Bernoulli(jittered(0.05, 0.02, 0.02, 0.015, 0.01)), jb.Bernoulli([0.7] * 5))

    def apart() -> jb.Problem:
        return jb.Problem(jb.Bernoulli(jittered(0.7, 0.45, 0.4)), jb.Bernoulli(jittered(0.4, 0.5, 0.6)))

    yield Case("rare rewards, Auto", rare(), jb.Auto(), {"rounds": 3500}, plain_trials=2 * 10**6)
    yield Case("rare rewards, TopTwo", rare(), jb.TopTwo(), {"rounds": 3500}, plain_trials=2 * 10**6)
    yield Case("RCB that sticks", apart(), jb.RCB(eta=1), {"rounds": 400}, plain_trials=4 * 10**6)
    yield Case("EpsilonFirst that sticks", apart(), jb.EpsilonFirst(epsilon=0.3), {"budget": 150})
    yield Case("RatioUCB", apart(), jb.RatioUCB(), {"rounds": 150})
    arm = np.repeat(np.arange(3), 500)
    # Quantiles of a Pareto law, so that the arms keep their order; the costs are paired with them at random.
    revenue = np.tile(stats.pareto.ppf(np.arange(0.5, 500) / 500, rng.uniform(1.5, 1.6)), 3) * 0.5**arm
    log = jb.Problem.from_samples(arm, revenue, rng.lognormal(0, 0.5, len(arm)))
    yield Case(
        "a heavy-tailed log, elimination", log, jb.SuccessiveElimination(), {"rounds": 250}, plain_trials=4 * 10**6
    )


def cases(seed: int) -> list[Case]:
    rng = np.random.default_rng(seed)
    return [*exact_cases(rng), *adaptive_cases(rng)]


def score(case: Case, seeds: range) -> Score:
    def run(seed: int, trials: int = TRIALS, method: str = "plain") -> dict[str, float]:
        options = {"trials": trials, "seed": seed, "method": method, "progress": False}
        return jb.error_probability(case.problem, case.mechanism, **case.horizon, **options).records[0]

    known = run(seeds.stop, case.plain_trials) if case.exact is None else {"error": case.exact, "stderr": 0.0}
    reliable = covered = informative = 0
    for seed in seeds:
        row = run(seed, method="importance")
        if row["reliable"]:
            # An answer from plain trials has a noise of its own, which adds to the row's as variances do.
            reach = row["high" if known["error"] > row["error"] else "low"] - row["error"]
            reliable += 1
            covered += abs(known["error"] - row["error"]) <= math.hypot(reach, 1.96 * known["stderr"])
        else:
            counted = run(seed)
            narrow = row["high"] - row["low"] <= counted["high"] - counted["low"]
            informative += narrow and row["low"] <= row["error"] <= row["high"]
    return Score(known["error"], len(seeds), reliable, covered, informative)


def line(name: str, rows: int, reliable: int, covered: int, informative: int) -> str:
    return (
        f"{name:44} {reliable:3} of {rows:3} reliable, {covered:3} of those covered; "
        f"{informative} of {rows - reliable} others as informative as counting"
    )


def main(seed: int = SEED, repeats: int = REPEATS) -> list[Score]:
    scores = []
    for number, case in enumerate(cases(seed)):
        first = (100 * seed + number) * (repeats + 1)
        scores.append(one := score(case, range(first, first + repeats)))
        print(line(f"{case.name:34} {one.truth:9.2e}", *one[1:]), flush=True)
    print(line("all", *np.sum([one[1:] for one in scores], 0)))
    return scores


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
