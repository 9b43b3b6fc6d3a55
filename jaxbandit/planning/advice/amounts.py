"""Shares of a batch as amounts that can be typed in, and that add up to exactly the batch."""

from decimal import Decimal
from numbers import Real

import numpy as np

from jaxbandit.planning.live.split import apportioned
from jaxbandit.problems.laws import Floats

# Money is split in cents, or in smaller steps if an even share would have fewer than this many.
_CENTS, _LEAST_STEPS = -2, 10
# A float holds no more digits than this.
_MOST_DIGITS = 17


@Real.register
class Amount(Decimal):
    """A table shows it with all its digits, since rounded amounts would not add up."""

    def __str__(self) -> str:
        return f"{self:,f}"


def money_step(spend: float, arms: int) -> int:
    """The power of ten in whose multiples this spend is split.

    >>> money_step(200, arms=3), money_step(0.05, arms=3), money_step(0.05, arms=60), money_step(19.995, arms=3)
    (-2, -3, -5, -3)
    """
    exact = Decimal(repr(spend))
    fine_enough, last_digit = (exact / arms / _LEAST_STEPS).adjusted(), int(exact.as_tuple().exponent)
    return max(min(_CENTS, fine_enough, last_digit), exact.adjusted() + 1 - _MOST_DIGITS)


def amounts(total: float, step: int, shares: Floats, rng: np.random.Generator) -> list[Amount]:
    """Multiples of 10^`step`.

    >>> [str(one) for one in amounts(2000, -2, np.array([2, 0, 1]) / 3, np.random.default_rng(0))]
    ['1,333.33', '0.00', '666.67']
    """
    steps = int(Decimal(repr(total)).scaleb(-step))
    return [Amount(f"{count}e{step}") for count in apportioned(steps, shares, rng)]
