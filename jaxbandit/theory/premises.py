"""What every theorem of Xia et al. (2016) assumes."""

import numpy as np

from jaxbandit.problems.problem import Problem, check_costs, check_problem


def random_sides(problem: Problem) -> tuple[bool, bool]:
    """Whether the reward and the cost are random: section 6's β_λ and β_μ. Refuses a problem outside the theorems."""
    check_problem(problem)
    if (tied := np.flatnonzero(problem.correct())).size > 1:
        first, second = map(problem.shown, tied[:2])
        raise ValueError(f"the theorems need a single best arm, but arms {first} and {second} share the best ratio")
    check_costs(problem)
    sides = problem.reward.is_random, problem.cost.is_random
    if not any(sides):
        raise ValueError("reward and cost are both constant, so the error is 0 and there is nothing to bound")
    return sides
