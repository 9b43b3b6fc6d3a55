"""How hard it is to find the best arm: equations 6 and 44 of Xia et al. (2016)."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from jaxbandit.problems.laws import Constant, Floats
from jaxbandit.problems.problem import Problem, check_problem


@dataclass(frozen=True, eq=False)
class Hardness:
    """How hard it is to find a problem's best arm."""

    gaps: Floats
    """Δ for each arm: the best ratio less its own, in the user's units."""
    rho: Floats
    """ϱ for each arm: how far the scaled means must move to tie it with the best. The best arm has the least."""
    h1: float
    h2: float


def hardness(problem: Problem) -> Hardness:
    """The gaps Δ and ϱ, and the constants H1 and H2. Both constants are infinite when the best arms tie.

    >>> import jaxbandit as jb
    >>> round(hardness(jb.catalog.xia2016()).h1)
    105225
    """
    return _hardness(check_problem(problem))


@lru_cache(maxsize=4)
def _hardness(problem: Problem) -> Hardness:
    reward, cost = (law.mean / law.scale for law in (problem.reward, problem.cost))
    reward_random, cost_random = (not isinstance(law, Constant) for law in (problem.reward, problem.cost))
    ratios, tied = problem.ratios, problem.correct()
    best = ratios.argmax()
    with np.errstate(divide="ignore", invalid="ignore"):
        gaps = np.where(tied, 0.0, ratios[best] - ratios)
        reach = cost_random * (reward[best] + reward) + reward_random * (cost[best] + cost)
        rho = np.where(tied, 0.0, np.nan_to_num((reward[best] * cost - reward * cost[best]) / reach, posinf=np.inf))
        rho[best] = np.delete(rho, best).min()
        # Ratios that differ by rounding alone are equal, and among equals the smaller ϱ ranks first.
        rivals = rho[np.lexsort((rho, problem.losses.round(12)))][1:]
        h1 = max(cost[best] ** -2, rho[best] ** -2) + (rivals**-2).sum()
        h2 = (np.arange(2, problem.arms + 1) * rivals**-2).max()
    gaps.flags.writeable = rho.flags.writeable = False
    return Hardness(gaps, rho, float(h1), float(h2))
