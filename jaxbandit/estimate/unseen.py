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
    half = intervals.student(0, stderr, trials, confidence)[1]
    unseen_chance = -math.expm1(math.log1p(-confidence) / trials)
    return mean - math.hypot(half, unseen_chance * reach.below), mean + math.hypot(half, unseen_chance * reach.above)


def regret_reach(row: Row, kind: str, pulls: Floats, named: NDArray[np.bool_], worst_seen: float) -> Reach:
    """From each arm's mean `pulls`, whether any trial `named` it, and a bound on the regrets that were seen."""
    problem, mean = row.problem, float(pulls @ row.problem.shortfalls)
    if type(row.mechanism) in (Uniform, FixedAllocation):
        # These never look at the rewards. Only the costs can move their regret, by moving the end of a budget.
        if kind == "rounds":
            return Reach(0, 0)
        dearest = 0 if isinstance(problem.cost, Constant) else problem.cost.largest.max()
        shift = mean * min(1, dearest / row.horizon) + problem.shortfalls.max()
        return Reach(min(shift, mean), shift)
    # A trial may overdraw its budget by one pull.
    most_pulls = row.horizon if kind == "rounds" else row.horizon / problem.cost.mean + 1
    stuck = most_pulls * problem.shortfalls
    worst = max(stuck[_tempting(problem, pulls, named)].max(initial=0), min(worst_seen, stuck.max()))
    return Reach(mean, max(0.0, float(worst) - mean))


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
