"""Ready-made problems."""

from functools import partial

import numpy as np

from jaxbandit.checks import look_up
from jaxbandit.problems.laws import with_means
from jaxbandit.problems.problem import Problem

_REWARDS = np.array([0.5, 0.6, 0.7, 0.8, 0.9, 0.9, 0.8, 0.7, 0.6, 0.5])
_COSTS = np.array([0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.9, 0.8, 0.7, 0.6])


def xia2016(arms: int = 10, family: str = "bernoulli") -> Problem:
    """The instances of Xia et al. (2016), section 7. Arm 0 is the best.

    The 10-arm Bernoulli instance is the paper's. The paper gives neither its random 50-arm instance nor its Beta
    parameters, so those are ours: arm 0, then arms 1 to 9 over and over; Beta(2m, 2(1 − m)) for a mean m.

    >>> xia2016(arms=50, family="beta").ratios.max().round(2).item()
    1.25
    """
    if arms not in (10, 50):
        raise ValueError(f"xia2016 has 10 or 50 arms, not {arms!r}")
    family = look_up("family", family, {"bernoulli": "bernoulli", "beta": "beta"})
    which = np.r_[0, np.resize(np.arange(1, 10), int(arms) - 1)]
    return Problem(with_means(_REWARDS[which], family), with_means(_COSTS[which], family))


NAMED = {
    "xia2016-10": partial(xia2016, 10),
    "xia2016-50": partial(xia2016, 50),
    "xia2016-10-beta": partial(xia2016, 10, "beta"),
    "xia2016-50-beta": partial(xia2016, 50, "beta"),
}
"""The problems that the command line knows by name."""
