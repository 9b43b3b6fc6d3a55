"""An allowance for rare trials that a sample of regrets has not seen.

A policy that sticks to a poor arm once in a thousand trials often never does so in a sample of a thousand, and the
sample variance knows nothing of it. But n trials rule out only chances above about 3/n, so each end of the interval
also allows for that chance of a trial that lies as far from the mean as it plausibly can.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxbandit.mechanisms.allocation import FixedAllocation
from jaxbandit.mechanisms.base import Mechanism, has_own
from jaxbandit.mechanisms.index import IndexMechanism
from jaxbandit.mechanisms.kube import KUBE
from jaxbandit.mechanisms.thompson import BudgetedThompson
from jaxbandit.mechanisms.uniform import Uniform
from jaxbandit.problems.laws import Constant, Floats
from jaxbandit.problems.problem import Problem
from jaxbandit.results import intervals
from jaxbandit.results.result import Row


class Reach(NamedTuple):
    """How far below and above the mean an unseen trial may lie."""

    below: float
    above: float


def interval(mean: float, stderr: float, trials: int, confidence: float, reach: Reach) -> tuple[float, float]:
    """Student's interval, with each half widened in quadrature by its allowance."""
    half, chance = intervals.student(0, stderr, trials, confidence)[1], unseen_chance(trials, confidence)
    return mean - math.hypot(half, chance * reach.below), mean + math.hypot(half, chance * reach.above)


def unseen_chance(trials: int, confidence: float) -> float:
    """The largest chance of a kind of trial that is not ruled out by seeing none."""
    return -math.expm1(math.log1p(-confidence) / trials)


def is_blind(mechanism: Mechanism) -> bool:
    """Whether its pulls never depend on the rewards."""
    return type(mechanism) in (Uniform, FixedAllocation)


def regret_reach(
    row: Row, kind: str, pulls: Floats, named: NDArray[np.bool_], worst_seen: float, chance: float
) -> Reach:
    """From each arm's mean `pulls`, whether any trial `named` it, a bound on the regrets that were seen, and the
    `chance` that the sample cannot rule out."""
    problem, mechanism, mean = row.problem, row.mechanism, float(pulls @ row.problem.shortfalls)
    if is_blind(mechanism):
        # Only the costs can move its regret, by moving the end of a budget.
        if kind == "rounds":
            return Reach(0, 0)
        dearest = 0 if isinstance(problem.cost, Constant) else problem.cost.largest.max()
        shift = mean * min(1, dearest / row.horizon) + problem.shortfalls.max()
        return Reach(min(shift, mean), shift)
    # A trial may overdraw its budget by one pull.
    most_pulls = row.horizon if kind == "rounds" else row.horizon / problem.cost.mean + 1
    stuck = most_pulls * problem.shortfalls - mean
    seen = min(worst_seen - mean, stuck.max())
    # A user's own step may stick to any arm for any reason. The others are led by their samples.
    if not has_own(mechanism, "step", "stray"):
        stuck *= _tempting(problem, pulls, named)
        if isinstance(mechanism, IndexMechanism | BudgetedThompson | KUBE):
            stuck *= np.minimum(_chance_of_sticking(problem, pulls) / chance, 1)
    return Reach(mean, float(max(0, seen, stuck.max())))


def _chance_of_sticking(problem: Problem, pulls: Floats) -> Floats:
    """For a policy that goes on testing its leader: about the most that it can be, for each arm.

    Such a policy gives a poor arm up after so many `pulls`, and wants as much evidence before it gives up the best
    one. This is Bennett's bound on the chance that so many pulls mislead it.
    """
    best, top, reward, cost = problem.ratios.argmax(), problem.ratios.max(), problem.reward, problem.cost
    # In units of reward: a pull's reward less what its cost would earn, and the most by which that can mislead.
    gap = problem.losses * top * np.minimum(cost.mean, cost.mean[best])
    variance = reward.variance + top**2 * cost.variance
    variance = np.maximum(variance, variance[best])
    lucky = reward.largest - reward.mean + top * cost.mean * (cost.variance > 0)
    swing = np.maximum(lucky, reward.mean[best] + top * (cost.largest[best] - cost.mean[best]))
    with np.errstate(divide="ignore", invalid="ignore"):
        u = swing * gap / variance
        exponent = pulls * variance / swing**2 * ((1 + u) * np.log1p(u) - u)
    return np.where(variance > 0, np.exp(-exponent), 0)


def _tempting(problem: Problem, pulls: Floats, named: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The arms that a policy might mistake for the best. Allowing for the very worst arm instead would make the
    interval of a long run several times too wide."""
    best, top = problem.ratios.argmax(), problem.ratios.max()
    reward, cost = problem.reward, problem.cost
    # One lucky reward would put the arm ahead, after as many pulls as it usually gets.
    lucky = reward.largest - reward.mean > pulls * problem.shortfalls
    tempting = named | lucky | problem.correct()
    if tempting.all():
        return tempting
    # Of the rest, the next to be mistaken is the one that trails by the fewest standard deviations.
    variance = (reward.variance + top**2 * cost.variance) / cost.mean**2
    closeness = np.sqrt(variance + variance[best]) / np.where(tempting, np.inf, problem.losses)
    tempting[np.lexsort((problem.losses, -closeness, tempting))[0]] = True
    return tempting
