"""The tables in docs/choosing.md: `python -m benchmarks.choosing`, a few minutes on two cores."""

import numpy as np
import pandas as pd

import jaxbandit as jb
from jaxbandit.problems.laws import with_means

# Auto was designed on the seeds below 100 and RatioUCB on 1000 to 1007, so those are not used here.
FRESH = 5000
MECHANISMS = [jb.Uniform(), jb.SequentialHalving(), jb.RCB(), jb.AdaptiveRCB(), jb.TopTwo(), jb.Auto()]


def close_ratios(seed, arms=10, family="bernoulli"):
    rng = np.random.default_rng(seed)
    costs = rng.uniform(0.2, 0.8, arms)
    return jb.Problem(with_means(costs * rng.uniform(0.7, 1.15, arms), family), with_means(costs, family))


def errors(problems, mechanisms, trials, most_rounds=20_000):
    """[problem, mechanism]. Half an error is added to each count, so that a geometric mean exists."""
    rows = []
    for problem in problems:
        rounds = int(min(most_rounds, jb.theory.hardness(problem).h1 / 2))
        table = jb.error_probability(problem, mechanisms, rounds=rounds, trials=trials, progress=False).table
        rows.append((table.error + 0.5 / trials).values)
    return pd.DataFrame(rows, columns=table.mechanism)


if __name__ == "__main__":
    suites = {
        "10 Bernoulli arms": ([close_ratios(FRESH + i) for i in range(32)], 10_000),
        "50 Bernoulli arms": ([close_ratios(FRESH + i, 50) for i in range(8)], 2_000),
        "10 Beta arms": ([close_ratios(FRESH + i, 10, "beta") for i in range(8)], 2_000),
        "the paper's 10 arms": ([jb.catalog.xia2016()], 40_000, 10_000),
    }
    for name, (problems, *size) in suites.items():
        found = errors(problems, [jb.SuccessiveElimination(), *MECHANISMS], *size)
        means = np.exp(np.log(found).mean())
        print(f"{name}: elimination's error is {means.iloc[0]:.3f}. As a share of that:")
        print("   ", (means / means.iloc[0]).round(3).to_dict())
        noise = np.sqrt(found * (1 - found) / size[0])
        loses = (found.Auto.values[:, None] - found > 2 * np.hypot(noise.Auto.values[:, None], noise)).sum()
        print(f"    Of {len(problems)} problems, those where Auto is clearly worse:", loses.to_dict(), flush=True)
    policies = [jb.OmegaUCB(), jb.BudgetedThompson(), jb.RatioUCB()]
    # Where one cost is far above the usual ones, as in most logs, it sets the scale.
    for family, scale in (("bernoulli", 1), ("beta", 1), ("bernoulli", 1000)):
        lost = []
        for seed in range(FRESH, FRESH + 8):
            problem = jb.catalog.random(10, family, seed).with_scales(cost=scale)
            table = jb.regret(problem, policies, budget=2000, trials=256, progress=False).table
            lost.append(100 * table.set_index("mechanism").share_lost)
        print(
            f"% of reward lost, {family} arms, cost scale {scale}:",
            (sum(lost) / len(lost)).round(2).to_dict(),
            flush=True,
        )
