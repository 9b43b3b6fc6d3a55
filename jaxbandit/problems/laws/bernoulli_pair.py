"""A reward and a cost that depend on each other."""

import numpy as np
from numpy.typing import ArrayLike

from jaxbandit.problems.laws.base import numbers
from jaxbandit.problems.laws.sampled import Sampled


class BernoulliPair:
    """A joint law: arm i pays with probability `reward[i]` and charges with probability `cost[i]`, and the two have
    the Pearson correlation `correlation`, one number or one for each arm. Give it to `Problem` in place of both laws.

    >>> import jaxbandit as jb
    >>> jb.Problem(BernoulliPair([0.5, 0.6], [0.4, 0.5], correlation=0.7)).ratios
    array([1.25, 1.2 ])
    """

    def __init__(
        self, reward: ArrayLike, cost: ArrayLike, *, correlation: ArrayLike, scale: float | None = None
    ) -> None:
        p, q = numbers("a Bernoulli probability", reward, 0, 1), numbers("a Bernoulli probability", cost, 0, 1)
        rho = numbers("correlation", np.full(len(p), correlation) if np.ndim(correlation) == 0 else correlation, -1, 1)
        if not len(p) == len(q) == len(rho):
            raise ValueError(f"there are {len(p)} rewards, {len(q)} costs and {len(rho)} correlations; they must match")
        # The correlation fixes the chance of paying and charging together, which the means confine to a range.
        spread = np.sqrt(p * (1 - p) * q * (1 - q))
        both, least, most = p * q + rho * spread, np.maximum(p + q - 1, 0), np.minimum(p, q)
        if (is_impossible := (both < least - 1e-12) | (both > most + 1e-12)).any():
            arm = is_impossible.argmax()
            low, high = ((end[arm] - p[arm] * q[arm]) / spread[arm] for end in (least, most))
            raise ValueError(f"arm {arm}'s means allow a correlation from {low:.3f} to {high:.3f}, not {rho[arm]:g}")
        # Every arm draws from the same four rows of (reward, cost): (0, 0), (0, 1), (1, 0) and (1, 1).
        probs = np.maximum(np.c_[1 - p - q + both, q - both, p - both, both], 0)
        starts, counts = np.zeros(len(p), int), np.full(len(p), 4)
        self.reward, self.cost = (
            Sampled(np.array(side), starts, counts, probs, scale=scale) for side in ([0.0, 0, 1, 1], [0.0, 1, 0, 1])
        )
