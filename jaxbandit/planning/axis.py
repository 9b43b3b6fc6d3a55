"""What a search runs along: the rounds, or the budget. Either is counted in whole units."""

import math
from typing import NamedTuple

import numpy as np

from jaxbandit import checks
from jaxbandit.problems.laws import Law
from jaxbandit.problems.laws.lattice import common_step
from jaxbandit.problems.problem import Problem, check_costs
from jaxbandit.results.text import cell

# Amounts that differ by less than this share differ only by float64's rounding.
_ROUNDING = 1e-12


class Axis(NamedTuple):
    """A budget's unit is made from the problem's own costs, so the search takes the same path in any currency."""

    kind: str  # of horizon: "rounds" or "budget"
    unit: float
    sweep: int  # the units that one pull of each arm takes
    limit: int  # the most units that a trial may have

    @staticmethod
    def of(problem: Problem, kind: str) -> Axis:
        if kind == "rounds":
            return Axis(kind, 1, problem.arms, checks.MAX_ROUNDS)
        check_costs(problem)
        unit, costs = _unit_of(problem.cost), problem.cost.mean
        sweep = math.ceil(costs.sum() / unit * (1 - _ROUNDING))
        return Axis(kind, unit, sweep, math.floor(checks.MAX_ROUNDS * costs.min() / unit))

    def amount(self, units: int) -> float:
        """In rounds, or in the user's money. Three units of 0.1 are 0.3, and not 0.30000000000000004."""
        return units if self.kind == "rounds" else float(f"{units * self.unit:.14g}")

    def units_within(self, amount: float) -> int:
        return math.floor(min(amount / self.unit * (1 + _ROUNDING), self.limit))

    def in_words(self, units: int) -> str:
        return f"{units:,} rounds" if self.kind == "rounds" else f"a budget of {cell('budget', self.amount(units))}"


def _unit_of(cost: Law) -> float:
    """Where each arm has one price, only multiples of the prices' common step can be spent, and those are the budgets
    worth trying. Otherwise a unit is the cheapest arm's mean cost, so that it buys a round at most."""
    has_prices = cost.is_bernoulli or np.allclose(cost.largest, cost.mean, rtol=_ROUNDING, atol=0)
    return (common_step(cost.largest) if has_prices else 0) or float(cost.mean.min())
