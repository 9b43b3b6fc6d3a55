"""The spend that each mechanism needs for a 5% error: the first table of docs/choosing.md.

python -m benchmarks.spend [--set N] [--brief] [--log llm_routing.csv] [SUITE ...]
"""

import argparse

import numpy as np
import pandas as pd

import jaxbandit as jb
from jaxbandit.mechanisms.registry import BUILT_IN

TARGET = 0.05
# Auto was designed on other streams of random numbers than those that begin with this.
FRESH = 5000
BY_BUDGET = [jb.Uniform(), jb.SuccessiveElimination(), jb.SequentialHalving(), jb.TopTwo(), jb.Auto()]
BY_ROUNDS = [jb.AdaptiveRCB(), jb.RCB()]
# The other mechanisms are run to these multiples of Auto's budget, since some would never reach the target.
LADDER = 2.0 ** np.arange(-1.5, 1.1, 0.5)


def random_problem(rng, arms=10, least_cost=None, rarity=None):
    """One ratio is 1 and the others are uniform on 0.5 to 0.9. Mean costs are uniform on 0.1 to 0.9, or else spread
    evenly in their logarithm from `least_cost`. A `rarity` multiplies the chances of a reward, and fixes the prices."""
    ratios = rng.permutation(np.r_[1, rng.uniform(0.5, 0.9, arms - 1)])
    costs = rng.uniform(0.1, 0.9, arms) if least_cost is None else np.geomspace(least_cost, 0.9, arms)
    if rarity is not None:
        return jb.Problem(jb.Bernoulli(rarity * costs * ratios), jb.Constant(costs))
    return jb.Problem(jb.Bernoulli(costs * ratios), jb.Bernoulli(costs))


def suites(number, log):
    rng = np.random.default_rng([FRESH, number])
    found = {
        "10-arms": [random_problem(rng) for _ in range(24)],
        "50-arms": [random_problem(rng, 50) for _ in range(4)],
        "rare": [random_problem(rng, rarity=0.02) for _ in range(8)],
        "hundredfold": [random_problem(rng, least_cost=0.009) for _ in range(8)],
        "paper": [jb.catalog.xia2016()],
    }
    if log:
        for name, arm in (("log-models", "model"), ("log-sources", ["model", "source"])):
            found[name] = [jb.read_log(log, arm=arm, reward="reward", cost="cost_usd")]
    return found


def spend_needed(problem, mechanism, **options):
    options |= {"error": TARGET, "resamples": 0, "progress": False}
    if mechanism in BY_ROUNDS:
        return jb.rounds_needed(problem, mechanism, **options).mean_spend or np.nan
    return jb.budget_needed(problem, mechanism, **options).budget or np.nan


def multiple_needed(problem, mechanism, budget, seed):
    """The multiple of this budget from which the error is under the target, or the nearer end of the ladder."""
    table = jb.error_probability(
        problem, mechanism, budget=budget * LADDER, trials=1000, seed=seed, progress=False
    ).table
    falling = np.maximum.accumulate(table.error.values[::-1])[::-1] + 1e-4
    return np.exp(np.interp(-np.log(TARGET), -np.log(falling), np.log(LADDER)))


def geometric_mean(values):
    return np.exp(np.log(values).mean(axis=0, skipna=False))


def compare_the_rest(problems, budgets, seed):
    """Every other built-in that needs neither the true problem nor a setting that depends on it."""
    listed = {type(mechanism) for mechanism in BY_BUDGET + BY_ROUNDS} | {jb.UCBE}
    for kind in (kind for kind in BUILT_IN.values() if kind not in listed):
        # These two need a lower bound on the mean costs, which is 0.1 in this suite.
        mechanism = kind(min_cost=0.1) if kind in (jb.UCBBV1, jb.BudgetUCB) else kind()
        multiples = pd.Series([multiple_needed(p, mechanism, b, seed) for p, b in zip(problems, budgets, strict=True)])
        short, long = np.isclose(multiples, LADDER[0]).sum(), np.isclose(multiples, LADDER[-1]).sum()
        print(f"    {mechanism.name}: {geometric_mean(multiples):.2f} times Auto's;", end=" ")
        print(f"{short} problems lie below the ladder and {long} above it", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", nargs="*", help="by default all; `rest` adds the other mechanisms to 10-arms")
    parser.add_argument("--set", type=int, default=0, help="the number of the problems' and the trials' seed")
    parser.add_argument("--log", help="a log of language models, with the columns model, source, reward and cost_usd")
    parser.add_argument("--brief", action="store_true", help="only taking turns, TopTwo and Auto")
    given = parser.parse_args()
    for name, problems in suites(given.set, given.log).items():
        if given.suite and name not in given.suite:
            continue
        # Those that plan by rounds would need millions of them where the costs are far apart or the rewards are rare.
        mechanisms = BY_BUDGET + BY_ROUNDS if name in ("10-arms", "paper") else BY_BUDGET
        if given.brief:
            mechanisms = [jb.Uniform(), jb.TopTwo(), jb.Auto()]
        # A suite's figure is then right to about 2%.
        precision = min(0.03 * len(problems) ** 0.5, 0.1)
        spends = pd.DataFrame(
            {
                mechanism.name: [
                    spend_needed(problem, mechanism, precision=precision, seed=100 * given.set + number)
                    for number, problem in enumerate(problems)
                ]
                for mechanism in mechanisms
            }
        )
        means, over_top_two = geometric_mean(spends), spends.Auto / spends.TopTwo
        print(f"{name}: taking turns needs {means.Uniform:.4g}. As a share of that:")
        print("   ", (means / means.Uniform).round(3).to_dict())
        print(
            f"    Auto over TopTwo: {geometric_mean(over_top_two):.3f}, and at worst {over_top_two.max():.2f}",
            flush=True,
        )
        if name == "10-arms" and (not given.suite or "rest" in given.suite):
            compare_the_rest(problems, spends.Auto, given.set)


if __name__ == "__main__":
    main()
