"""What is known of a real experiment's laws: what the user has stated, and what the results have shown so far."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, NoReturn

import numpy as np

from jaxbandit import checks
from jaxbandit.planning.live.arms import Arms
from jaxbandit.planning.live.ledger import COST, REWARD, Ledger
from jaxbandit.problems.laws import LARGEST, Floats, Law
from jaxbandit.problems.problem import SMALLEST_MEAN, Problem

ROLES = "reward", "cost"
# A value that has been through float32, as in a trace, may miss a bound or a known value by this share.
_ROUNDING = 2.0**-21


class Side(NamedTuple):
    """How a mechanism is to see the rewards, or the costs."""

    scale: float
    is_random: bool
    is_signed: bool
    is_bounded: bool
    is_binary: bool  # whether every scaled value is 0 or 1, or known beforehand


class Sides(NamedTuple):
    reward: Side
    cost: Side

    @property
    def scales(self) -> Floats:
        """[2, 1]"""
        return np.array([[self.reward.scale], [self.cost.scale]])

    @property
    def is_binary(self) -> bool:
        return self.reward.is_binary and self.cost.is_binary


@dataclass(frozen=True, eq=False)
class Stated:
    """What the user has said of the rewards, or of the costs."""

    side: int  # REWARD or COST
    bounds: tuple[float, float] | None = None
    known: Floats | None = None  # [K]: what every pull of each arm gives

    @staticmethod
    def checked(side: int, bounds: object, known: object, arms: Arms) -> Stated:
        stated = Stated(side, None if bounds is None else _checked_bounds(ROLES[side], bounds))
        if known is None:
            return stated
        values = _checked_known(ROLES[side], known, arms)
        stated.checked_values(values, np.arange(len(values)), arms)
        return Stated(side, stated.bounds or (min(values.min(), 0), max(values.max(), 0)), values)

    def checked_values(self, values: Floats, arm: np.ndarray, arms: Arms) -> Floats:
        """The values [N] of these arms' pulls, without their rounding errors, or a sentence on the first bad one."""
        role = ROLES[self.side]

        def require(holds: np.ndarray, fault: str) -> None:
            if not holds.all():
                row = holds.argmin()
                place = f" at position {row:,}" if len(values) > 1 else ""
                raise ValueError(f"the {role} of arm {arms.names[arm[row]]!r}{place} is {values[row]:.9g}, {fault}")

        require(np.isfinite(values), "but it must be a finite number; leave out a pull whose result has not come")
        require(abs(values) <= LARGEST, f"which is beyond the limit of {LARGEST:g}; use a larger unit")
        if self.side == COST:
            require(values >= 0, "but a cost cannot be negative; count a refund as part of the reward")
        if self.known is not None:
            known = self.known[arm]
            require(abs(values - known) <= _ROUNDING * abs(known), f"which is not what known_{role}s says")
            return known
        if self.bounds is None:
            return values
        low, high = self.bounds
        is_inside = (values >= low - _ROUNDING * abs(low)) & (values <= high + _ROUNDING * abs(high))
        require(is_inside, f"which is outside {role}_bounds=({low:g}, {high:g})")
        return values.clip(low, high)

    def seen(self, ledger: Ledger, rescales: bool) -> Side:
        """Values with no bound are left as they are, as in a simulation, unless it `rescales` by the largest so far.

        A law is taken to be of the simplest kind that fits its results: never negative, 0 or 1, and a cost always 1.
        """
        lowest, largest, finest = (float(ends[self.side]) for ends in (ledger.lowest, ledger.largest, ledger.finest))
        low, high = self.bounds or (0, math.inf)
        bound, is_signed = max(high, -low), min(low, lowest) < 0
        scale = (bound if math.isfinite(bound) else largest if rescales else 1) or 1.0
        has_one_size = finest >= scale >= largest
        is_unit_cost = self.side == COST and self.bounds is None and has_one_size and lowest > 0
        is_random = self.known is None and not is_unit_cost
        is_binary = not is_random or (has_one_size and not is_signed)
        return Side(scale, is_random, is_signed, math.isfinite(bound) or is_unit_cost, is_binary)


class UnknownLaw(Law):
    """For a mechanism's `prepare`: a law of which only the kind and the scale are known."""

    def __init__(self, side: Side, known: Floats | None) -> None:
        vars(self).update(side=side, scale=side.scale, is_random=side.is_random)
        if known is not None:
            vars(self).update(mean=known, variance=0 * known, largest=known, smallest=known.clip(max=0))

    @property
    def name(self) -> str:
        return "agent's"

    @property
    def is_signed(self) -> bool:
        return bool(vars(self)["side"].is_signed)

    @property
    def is_bounded(self) -> bool:
        return bool(vars(self)["side"].is_bounded)

    def __getattr__(self, name: str) -> NoReturn:
        if name in ("mean", "variance", "largest", "smallest"):
            raise ValueError(f"it is an oracle: it reads the arms' true {name}, which a real experiment does not know")
        raise AttributeError(name)


class UnknownProblem(Problem):
    def __init__(self, sides: Sides, stated: tuple[Stated, Stated], arms: Arms) -> None:
        reward, cost = (UnknownLaw(sides[side], stated[side].known) for side in (REWARD, COST))
        vars(self).update(reward=reward, cost=cost, names=tuple(map(str, arms.names)))


def _checked_bounds(role: str, given: object) -> tuple[float, float]:
    name = f"{role}_bounds"
    if not checks.is_list(given) or len(ends := list(given)) != 2:
        raise TypeError(f"{name} must be the least and the most that one pull can give, such as (0, 1), not {given!r}")
    low, high = (end if isinstance(end, float) and math.isinf(end) else checks.real(name, end) for end in ends)
    if not low < high:
        raise ValueError(f"{name} must go from a low value to a higher one, not from {low:g} to {high:g}")
    if role == "cost" and low < 0:
        raise ValueError(f"a cost cannot be negative, so cost_bounds must begin at 0 or above, not at {low:g}")
    if math.isfinite(bound := max(high, -low)) and not SMALLEST_MEAN <= bound <= LARGEST:
        raise ValueError(f"{name} must reach from {SMALLEST_MEAN:g} to {LARGEST:g} in size, not {bound:g}")
    return low, high


def _checked_known(role: str, given: object, arms: Arms) -> Floats:
    name = f"known_{role}s"
    if isinstance(given, Mapping) or hasattr(given, "keys"):
        by_number = arms.by_number(given)
        if missing := [arm for number, arm in enumerate(arms.names) if number not in by_number]:
            raise ValueError(f"{name} has no value for arm {missing[0]!r}; give one for every arm")
        given = [by_number[number] for number in range(len(arms))]
    values = list(given) if checks.is_list(given) else [given] * len(arms)
    if len(values) != len(arms):
        raise ValueError(f"there are {len(arms)} arms but {len(values)} {name}; give one for each arm")
    check = checks.positive if role == "cost" else checks.real
    return np.array([check(f"each of the {name}", value) for value in values])
