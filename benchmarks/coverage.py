"""How often each kind of 95% interval holds the truth on awkward problems.

`python -m benchmarks.coverage [SEED]` takes about ten minutes. The seed draws the problems; the methods were developed
on seeds 0 and 2. Importance sampling, a log's summary and plans have benchmarks of their own, `coverage_importance`,
`coverage_summary` and `coverage_plans`.
"""

import sys
from collections import defaultdict

import numpy as np
import pandas as pd
from scipy import stats

import jaxbandit as jb

SEED, EACH_KIND = 1, 8
REPEATS, SLOW_REPEATS, TRIALS, BUDGET = 60, 6, 1000, 400
# The truth is taken from this many other trials, so its noise is a twentieth of a sample's.
REFERENCE_TRIALS = 400 * TRIALS
# A run to a precision is capped well below that, and so is judged against a truth that is more precise than itself.
MAX_TRIALS = REFERENCE_TRIALS // 20
INDEX_POLICIES = [
    jb.MUCB(alpha=0.5),
    jb.CUCB(alpha=0.5),
    jb.OmegaUCB(),
    jb.RatioUCB(),
    jb.BGreedy(),
    jb.BudgetedThompson(),
]


def between(rng, low, high, size=None):
    """Uniform in the log."""
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def costs(rng):
    return jb.Bernoulli(rng.uniform(0.7, 0.9) * rng.uniform(0.97, 1, 3))


def rare_rewards(rng):
    return jb.Problem(jb.Bernoulli(between(rng, 0.002, 0.05, 3)), costs(rng))


def jackpots(rng):
    """The last arm is poor, but it looks the best after a jackpot. The first may owe part of its mean to one."""
    size, usual = between(rng, 30, 1000), np.array([0.9, rng.uniform(0.3, 0.5), 0.1])
    rare = np.array([rng.choice([0, 0.05]), 0, between(rng, 0.003, 0.2)]) / size
    return jb.Problem(jb.Discrete([0, 1, size], np.c_[1 - usual - rare, usual, rare]), costs(rng))


def near_ties(rng):
    best = rng.uniform(0.6, 0.9)
    means = [best, best - between(rng, 1e-4, 1e-2), best - rng.uniform(0.35, 0.55)]
    return jb.Problem(jb.Bernoulli(means), jb.Bernoulli([rng.uniform(0.8, 1)] * 3))


def sticky(rng):
    """So far apart that a policy stays with a wrong arm in about one trial of a thousand."""
    best = rng.uniform(0.75, 0.95)
    means = [best, best - rng.uniform(0.45, 0.7), between(rng, 0.01, 0.1)]
    return jb.Problem(jb.Bernoulli(means), jb.Bernoulli([rng.choice([1, 0.9])] * 3))


def holds(record, truth, prefix=""):
    return record[f"{prefix}low"] <= truth <= record[f"{prefix}high"]


def estimators_hold(problem, policies, first_seed):
    """For each kind of interval, whether each of its repeats held the truth."""
    held, options = defaultdict(list), {"budget": BUDGET, "baseline": policies[1], "progress": False}
    known = jb.regret(problem, policies, budget=BUDGET, trials=REFERENCE_TRIALS, seed=first_seed, progress=False)
    truths = {"regret": known.table.regret.values, "error": known.choices @ ~problem.correct()}
    for name, estimator, precision in (("error", jb.error_probability, 0.2), ("regret", jb.regret, 0.05)):
        truth = truths[name]
        for seed in range(first_seed + 1, first_seed + 1 + REPEATS):
            records = estimator(problem, policies, trials=TRIALS, seed=seed, **options).records
            held[name] += map(holds, records, truth, strict=True)
            held[f"difference of {name}s"].append(holds(records[0], truth[0] - truth[1], "difference_"))
        for seed in range(first_seed + 1, first_seed + 1 + 2 * SLOW_REPEATS):
            records = estimator(problem, policies, precision=precision, max_trials=MAX_TRIALS, seed=seed, **options)
            held[f"{name} to a precision"] += map(holds, records.records, truth, strict=True)
    return held


def growth(seed):
    """The width of ordinary regret intervals at 10,000 trials, over that of Student's."""
    problems = {"xia2016": jb.catalog.xia2016()} | {i: jb.catalog.random(10, seed=100 * seed + i) for i in range(6)}
    rng = np.random.default_rng(seed)
    two_arms = {i: jb.Problem(jb.Bernoulli([rng.uniform(0.55, 0.9), rng.uniform(0.1, 0.45)])) for i in range(3)}
    policies = [jb.Uniform(), jb.BGreedy(), jb.CUCB(), jb.MUCB(), jb.BudgetUCB(), jb.OmegaUCB(), jb.BudgetedThompson()]
    policies.append(jb.RatioUCB())
    studies = (problems, [100, 1000]), ({"xia2016": problems["xia2016"]}, 10_000), (two_arms, [100, 1000, 10_000])
    table = pd.concat(jb.regret(some, policies, budget=n, seed=seed, progress=False).table for some, n in studies)
    table = table[table.stderr > 0].copy()
    table["growth"] = (table.high - table.low) / (2 * stats.t.ppf(0.975, 9999) * table.stderr)
    over = table[table.growth > 1.5]
    return table.groupby("budget").growth.agg(["count", "median", "max"]), over[["mechanism", "budget", "growth"]]


def main(seed=SEED):
    rng, rows = np.random.default_rng(seed), []
    for number in range(EACH_KIND):
        first_seed = 1000 * (EACH_KIND * seed + number)
        policies = [jb.EpsilonFirst(), INDEX_POLICIES[number % len(INDEX_POLICIES)]]
        for offset, make in enumerate((rare_rewards, jackpots, near_ties, sticky)):
            for interval, held in estimators_hold(make(rng), policies, first_seed + 100 * offset).items():
                rows.append((interval, make.__name__.replace("_", " "), sum(held), len(held)))
        rng.random(6)  # The manual's figures come from a stream that has these draws between two sets of problems.
    found = pd.DataFrame(rows, columns=["interval", "problems", "held", "of"])
    totals = found.groupby("interval")[["held", "of"]].sum()
    by_kind = found.groupby(["interval", "problems"])[["held", "of"]].sum()
    totals["share"], totals["worst problem"] = (
        totals.held / totals.of,
        (found.held / found.of).groupby(found.interval).min(),
    )
    print(totals.join((by_kind.held / by_kind.of).unstack()).round(3).to_string(na_rep=""), flush=True)
    print(*(table.round(2).to_string() for table in growth(seed)), sep="\n")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
