"""How often daily runs of `jaxbandit next` stop on a wrong arm: `python -m benchmarks.daily [first seed] [tests]`.

Each test has five keywords, whose true ratios differ at random by about as much as a month can show. It spends evenly
on its first day, and from then on follows the advice on its own log, with the default settings, for up to 30 days.
"""

import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

import jaxbandit as jb
from jaxbandit.logs.arms import Pulls

ARMS, DAYS = 5, 30


class Kind(NamedTuple):
    rows: str  # a row is a "click", a keyword's "day", or a day whose clicks are given as a "count"
    spend: float  # each day, when a click costs about 1
    rate: float  # the share of clicks that convert, for a typical keyword
    spread: float  # the standard deviation of the log of a keyword's true ratio
    value: Callable | None = None  # (rng, conversions) -> their revenues, with a mean of 1. With None, each counts 1.
    straying: float = 0  # the standard deviation of the log of a keyword's rate from day to day
    jackpot: float = 0  # the chance that a conversion of the first keyword alone brings a huge order, worth half of all
    is_profit: bool = False  # whether the reward has the typical keyword's revenue per cost taken off


def pareto(rng, count):
    return (1 + rng.pareto(1.6, count)) * 0.6 / 1.6


def lognormal(rng, count, sigma=1.5):
    return rng.lognormal(-(sigma**2) / 2, sigma, count)


KINDS = {
    "clicks, 3% convert": Kind("click", 150, 0.03, 0.6),
    "clicks, Pareto revenue": Kind("click", 150, 0.15, 0.6, pareto),
    "days, 1% convert": Kind("day", 500, 0.01, 0.6),
    "days, Pareto revenue": Kind("day", 2000, 0.05, 0.4, pareto),
    "days, lognormal profit": Kind("day", 2000, 0.05, 0.4, lognormal, is_profit=True),
    "days, near ties": Kind("day", 2000, 0.05, 0.02, lognormal),
    "days, hidden jackpots": Kind("day", 2000, 0.05, 0.4, lognormal, jackpot=0.005),
    "days, rates move by 20%": Kind("day", 20_000, 0.05, 0.15, straying=0.2),
    "counts": Kind("count", 2000, 0.02, 0.2),
    "counts, rates move by 20%": Kind("count", 20_000, 0.05, 0.15, straying=0.2),
    "the same, near ties": Kind("count", 20_000, 0.05, 0.01, straying=0.2),
}


class Ending(NamedTuple):
    days: int
    has_stopped: bool
    is_wrong: bool  # whether it stopped on an arm that is not the best
    held: float  # the share of the last day's intervals that held the true ratio
    bias: float  # the mean over the arms of the last day's ratio over the true one, less 1, both taken as revenue


def one_day(kind, rng, spend, price, rate, is_first):
    """A keyword's rows: rewards, costs and counts."""
    clicks = rng.poisson(spend / price)
    chance = min(rate * lognormal(rng, None, kind.straying), 1)
    if kind.rows == "click":
        rewards = (rng.random(clicks) < chance) * (kind.value(rng, clicks) if kind.value else 1.0)
        return np.c_[rewards, price * lognormal(rng, clicks, 0.5), np.ones(clicks)]
    sales = rng.binomial(clicks, chance)
    reward, cost = kind.value(rng, sales).sum() if kind.value else sales, price * rng.gamma(4 * clicks, 1 / 4)
    if kind.jackpot and is_first:
        reward = (reward + rng.binomial(sales, kind.jackpot) / kind.jackpot) / 2
    return np.array([[reward - kind.is_profit * kind.rate * cost, cost, clicks]])


def one_test(kind, seed, advise=jb.advise):
    rng, names = np.random.default_rng(seed), list("abcde")
    prices = rng.lognormal(0, 0.3, ARMS)
    rates = np.minimum(kind.rate * prices * rng.lognormal(0, kind.spread, ARMS), 0.9)
    split, arms, rows = dict.fromkeys(names, kind.spend / ARMS), [], []
    for day in range(1, DAYS + 1):  # noqa: B007
        for name, price, rate in zip(names, prices, rates, strict=True):
            rows.append(one_day(kind, rng, split[name], price, rate, name == names[0]))
            arms += [name] * len(rows[-1])
        log = pd.DataFrame(np.concatenate(rows), columns=["reward", "cost", "count"]).assign(arm=arms)
        # This is the last step of `read_log`. Its search for totals and footers would take half of the time.
        problem = Pulls(log if kind.rows == "count" else log.drop(columns="count"), []).problem()
        advice = advise(problem, spend=kind.spend)
        if advice.can_stop:
            break
        split = advice.split
    truth, table = rates / prices, advice.table.set_index("arm").loc[names]
    ratio, low, high = (table[column] + kind.is_profit * kind.rate for column in ("ratio", "low", "high"))
    is_wrong = advice.can_stop and advice.leader != names[truth.argmax()]
    return Ending(day, advice.can_stop, is_wrong, np.mean((low <= truth) & (truth <= high)), np.mean(ratio / truth) - 1)


if __name__ == "__main__":
    first, tests = (
        int(sys.argv[place]) if len(sys.argv) > place else usual for place, usual in ((1, 10_000), (2, 100))
    )
    print(f"{'':28}{'stopped':>8}{'wrongly':>9}{'median day':>12}{'held':>7}{'bias':>7}")
    for name, kind in KINDS.items():
        ends = pd.DataFrame([one_test(kind, seed) for seed in range(first, first + tests)])
        stopped, wrong, day = ends.has_stopped.sum(), ends.is_wrong.sum(), ends.days[ends.has_stopped].median()
        print(f"{name:28}{stopped:8}{wrong:9}{day:12.0f}{ends.held.mean():7.1%}{ends.bias.mean():7.1%}", flush=True)
