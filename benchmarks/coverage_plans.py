"""How often the intervals of `rounds_needed` and `budget_needed` hold the exact answer.

`python -m benchmarks.coverage_plans [SEED]` takes about five minutes. The seed draws the problems; the search was
developed on seeds 0 and 1.
"""

import itertools
import sys

import numpy as np
import pandas as pd
from scipy import stats

import jaxbandit as jb
from benchmarks.coverage import between

SEED, EACH_KIND = 2, 8
# Each problem is planned once at each of these, with seeds of its own. The defaults are 0.02, and 0.1 for a log.
PRECISIONS = 0.02, 0.05, 0.05, 0.1, 0.1, 0.1
# The scan for an exact answer goes back from the first of these numbers of sweeps at which the error is surely low.
FAR = np.geomspace(2**7, 2**19, 49).astype(int).tolist()


def planning_problems(rng):
    """Each with a target. Uniform's exact error on them is known at every horizon."""
    best, rare = rng.uniform(0.4, 0.8), between(rng, 0.01, 0.05)
    yield "near ties", jb.Problem(jb.Bernoulli([best, best - rng.uniform(0.04, 0.07)])), 0.1
    yield "rare rewards", jb.Problem(jb.Bernoulli([rare, rare * rng.uniform(0.3, 0.6)])), 0.05
    # An arm that is cheap and seldom pays. Its error starts low, rises, and falls in teeth.
    yield "jackpots", jb.Problem(jb.Bernoulli([0.99, rare]), jb.Constant([1, rare / rng.uniform(0.4, 0.75)])), 0.05
    price = rng.uniform(1.5, 4)
    yield "unequal prices", jb.Problem(jb.Bernoulli([best, best * 0.8 / price]), jb.Constant([price, 1])), 0.05


def exact_rounds(problem, target):
    """The horizon after the last at which Uniform's error is above the target."""
    far = next(n for n in FAR if jb.theory.uniform_error(problem, 2 * n) < target / 3) * 2
    return 1 + next(n for n in range(far, 1, -1) if jb.theory.uniform_error(problem, n) > target)


def uniform_error_at_budget(problem, budget):
    """Exact, for two Bernoulli arms at fixed prices. Either may go first, and a pull that overdraws counts."""
    prices, best, errors = problem.cost.mean, problem.ratios.argmax(), []
    sweeps, left = divmod(budget, prices.sum())
    for first in (0, 1):
        pulls = np.full(2, int(sweeps))
        pulls[first] += left > 0
        pulls[1 - first] += left > prices[first]
        own, rival = ((pulls[arm], problem.reward.mean[arm]) for arm in (best, 1 - best))
        wins = np.arange(pulls[best] + 1)
        # This is how many wins would give the rival the same ratio. A tie is broken at random.
        level = wins * (pulls * prices)[1 - best] / (pulls * prices)[best]
        is_beaten = stats.binom.sf([level + 1e-9, level - 1e-9], *rival).mean(0)
        errors.append(stats.binom.pmf(wins, *own) @ is_beaten)
    return np.mean(errors)


def exact_budget(problem, target):
    """The budget above which Uniform's error stays under the target. It changes only where another pull is bought."""
    prices = problem.cost.mean
    far = next(n for n in FAR if uniform_error_at_budget(problem, n * prices.sum()) < target / 3)
    steps = (sweeps * prices.sum() + part for sweeps in range(far, 0, -1) for part in (max(prices), min(prices), 0))
    return next(step for step in steps if uniform_error_at_budget(problem, step - min(prices) / 1000) > target)


def main(seed=SEED):
    rng, seeds, rows = np.random.default_rng(seed), itertools.count(1000 * seed), []
    for _ in range(EACH_KIND):
        for name, problem, target in planning_problems(rng):
            for needed, exact in (jb.rounds_needed, exact_rounds), (jb.budget_needed, exact_budget):
                truth = exact(problem, target)
                for precision in PRECISIONS:
                    options = {"error": target, "precision": precision, "seed": next(seeds), "progress": False}
                    plan = needed(problem, jb.Uniform(), **options)
                    rows.append((needed.__name__, name, precision, plan.low <= truth <= plan.high))
    found = pd.DataFrame(rows, columns=["interval", "problems", "precision", "held"])
    parts = [found.pivot_table("held", "interval", by) for by in ("problems", "precision")]
    print(found.groupby("interval").held.agg(["count", "mean"]).join(parts).round(3).to_string())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
