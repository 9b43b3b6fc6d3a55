"""How often a log's summary is right: `python -m benchmarks.coverage_summary [first seed]`, about a minute.

Each log has five arms, whose true ratios differ at random by about as much as one log can show.
"""

import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import jaxbandit as jb
from jaxbandit.problems import bootstrap

ARMS, LOGS = 5, 200


class Kind(NamedTuple):
    rows: int  # for each arm
    spread: float  # the standard deviation of the log of an arm's true ratio
    ratio: float  # the median true ratio
    draw: Callable  # (rng, each row's true ratio) -> rewards, costs


def lognormal(rng, sigma, like):
    """Its mean is 1."""
    return rng.lognormal(-(sigma**2) / 2, sigma, like.shape)


def conversions(rng, ratio):
    return rng.random(ratio.shape) < ratio, np.ones_like(ratio)


def pareto_revenue(rng, ratio):
    revenue = (1 + rng.pareto(1.6, ratio.shape)) * 0.6 / 1.6
    return (rng.random(ratio.shape) < ratio) * revenue, lognormal(rng, 1, ratio)


def lognormal_revenue(rng, ratio):
    return (rng.random(ratio.shape) < ratio) * lognormal(rng, 1, ratio), lognormal(rng, 0.5, ratio)


def clicks(rng, ratio):
    spend = rng.gamma(2, 1.5, ratio.shape)
    return rng.poisson(ratio * spend), spend


def steady(rng, ratio):
    spend = lognormal(rng, 0.5, ratio)
    return ratio * spend * rng.normal(1, 0.05, ratio.shape), spend


KINDS = {
    "8% convert, Pareto(1.6) revenue": Kind(300, 0.4, 0.08, pareto_revenue),
    "the same, with close arms": Kind(300, 0.15, 0.08, pareto_revenue),
    "the same, with 3,000 rows": Kind(3000, 0.2, 0.08, pareto_revenue),
    "about 1 conversion an arm": Kind(200, 1.0, 0.005, conversions),
    "about 5 conversions an arm": Kind(500, 0.6, 0.01, conversions),
    "about 2 sales, lognormal revenue": Kind(200, 1.0, 0.01, lognormal_revenue),
    "nearly all convert": Kind(50, 0.015, 0.95, conversions),
    "lognormal(2) rewards": Kind(200, 0.6, 1, lambda rng, x: (x * lognormal(rng, 2, x), lognormal(rng, 0.5, x))),
    "lognormal(2) costs": Kind(200, 0.6, 1, lambda rng, x: (x * lognormal(rng, 0.5, x), lognormal(rng, 2, x))),
    "clicks, 3 rows": Kind(3, 0.6, 1, clicks),
    "clicks, 10 rows": Kind(10, 0.3, 1, clicks),
    "clicks, 30 rows": Kind(30, 0.2, 1, clicks),
    "clicks, 200 rows": Kind(200, 0.08, 1, clicks),
    "30% convert, 200 rows": Kind(200, 0.2, 0.3, conversions),
    "steady returns, 100 rows": Kind(100, 0.01, 1, steady),
}


def measure(kind, seeds):
    """The share of intervals that held, their median width over the truth, and for each log the chance that was
    given to the favourite, with whether it was the best."""
    held, widths, chances, right = [], [], [], []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        truth, arm = kind.ratio * rng.lognormal(0, kind.spread, ARMS), np.repeat(np.arange(ARMS), kind.rows)
        records = bootstrap.summary(jb.Problem.from_samples(arm, *kind.draw(rng, truth[arm])), 0)
        records.sort(key=lambda record: record["arm"])
        low, high, chance = np.array([[one["low"], one["high"], one["chance_best"]] for one in records]).T
        held.append((low <= truth) & (truth <= high))
        widths.append((high - low) / truth)
        chances.append(chance.max())
        right.append(chance.argmax() == truth.argmax())
    return np.mean(held), np.median(widths), np.array(chances), np.array(right)


if __name__ == "__main__":
    first = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000
    print(f"{'':34}{'held':>6}{'width':>8}  favourite: said, right  right when said 0.9")
    for name, kind in KINDS.items():
        held, width, chances, right = measure(kind, range(first, first + LOGS))
        sure = right[chances >= 0.9]
        print(f"{name:34}{held:6.1%}{width:8.3g}{chances.mean():17.0%}{right.mean():7.0%}  {sure.sum()} of {len(sure)}")
