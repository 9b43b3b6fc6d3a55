"""How slowly regret can grow at best, by the usual change of measure. The 2017 paper's own constant was not seen."""

from typing import Any

import numpy as np

from jaxbandit import checks
from jaxbandit.problems.laws import Constant
from jaxbandit.problems.problem import Problem, check_problem
from jaxbandit.theory.divergence import kl
from jaxbandit.theory.lower import check_bernoulli, tying_means


def regret_lower_bound(problem: Problem, budget: Any = None) -> Any:
    """The least limit of regret / ln(budget) for a policy that does well on every problem; given `budget`, that
    constant times ln(budget). It is a limit, not a floor at a finite budget.

    The constant is the sum over worse arms of (μ·R* − λ)/D, where R* is the best ratio and D is the least divergence
    from the arm's means (λ, μ) to means with the ratio R*.

    >>> import jaxbandit as jb
    >>> round(regret_lower_bound(jb.catalog.xia2016()), 2)
    112.05
    """
    check_bernoulli(check_problem(problem))
    worse, top = ~problem.correct(), problem.ratios.max()
    reward, cost = problem.reward.mean[worse], problem.cost.mean[worse]
    match isinstance(problem.reward, Constant), isinstance(problem.cost, Constant):
        case True, True:
            raise ValueError("reward and cost are both constant, so one sweep finds the best arm and regret is bounded")
        case False, True:
            divergence = kl(reward, np.minimum(top * cost, 1))
        case True, False:
            divergence = kl(cost, reward / top)
        case _:
            b = 1 + reward + top * (1 + cost)
            # This is b² − 8·top·(reward + cost), as a sum of terms that cannot cancel.
            discriminant = (1 + reward - top * (1 + cost)) ** 2 + 4 * top * (1 - reward) * (1 - cost)
            y = 2 * (reward + cost) / (b + np.sqrt(discriminant))
            rewards, costs = tying_means(reward, cost, top, y)
            divergence = (kl(reward, rewards) + kl(cost, costs)).min(0)
    constant = float((problem.shortfalls[worse] / divergence).sum())
    if budget is None:
        return constant
    budgets = np.array([checks.positive("budget", one) for one in checks.as_list("budget", budget)])
    bounds = constant * np.maximum(np.log(budgets / problem.cost.scale), 0)
    return bounds if checks.is_list(budget) else float(bounds[0])
