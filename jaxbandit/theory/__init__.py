"""What needs no simulation, in float64. Where a theorem does not apply, these raise `ValueError` and say why."""

from jaxbandit.problems.hardness import Hardness, hardness
from jaxbandit.theory.allocation import Allocation, optimal_allocation
from jaxbandit.theory.exact import uniform_error
from jaxbandit.theory.lower import lower_bound_rate
from jaxbandit.theory.regret import regret_lower_bound
from jaxbandit.theory.upper import sufficient_rounds, upper_bound

__all__ = [
    "Allocation",
    "Hardness",
    "hardness",
    "lower_bound_rate",
    "optimal_allocation",
    "regret_lower_bound",
    "sufficient_rounds",
    "uniform_error",
    "upper_bound",
]
