"""The benchmarks' random problems. Most policies are quickest where one arm is far ahead, so there are two kinds."""

import numpy as np

import jaxbandit as jb

GAPS = "spread", "close"


def means(gaps, arms, rng):
    """The mean rewards and costs: both uniform on 0.1 to 0.9 if spread, and ratios uniform on 0.7 to 1.15 if close."""
    if gaps == "spread":
        return rng.uniform(0.1, 0.9, (2, arms))
    cost = rng.uniform(0.2, 0.8, arms)
    return cost * rng.uniform(0.7, 1.15, arms), cost


def bernoulli(gaps, arms, *seed):
    return jb.Problem(*map(jb.Bernoulli, means(gaps, arms, np.random.default_rng([*seed, arms]))))


def log_rows(reward, cost, rows, rng):
    """The arm, the reward and the cost of each row of a log, whose arms have four times these means."""
    arm = rng.integers(0, len(cost), rows)
    spend = rng.exponential(4 * cost[arm])
    return arm, rng.poisson(spend * (reward / cost)[arm]), spend
