"""Ready-made problems."""

from collections.abc import Callable
from functools import partial

import numpy as np

from jaxbandit.checks import MAX_ARMS, MAX_SEED, look_up, whole
from jaxbandit.problems.laws import Floats, with_means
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
    which = np.r_[0, np.resize(np.arange(1, 10), int(arms) - 1)]
    return _of_means(_REWARDS[which], _COSTS[which], family)


def random(arms: int = 10, family: str = "bernoulli", seed: int = 0) -> Problem:
    """Mean rewards and mean costs drawn independently and uniformly from 0.1 to 0.9.

    A seed gives the same means for either family, and more arms extend the same list.

    >>> random(3, seed=1).reward.mean.round(2)
    array([0.43, 0.1 , 0.22])
    """
    # NumPy promises that this older generator's stream will never change.
    rng = np.random.RandomState(whole("seed", seed, 0, MAX_SEED))
    rewards, costs = rng.uniform(0.1, 0.9, (whole("arms", arms, 2, MAX_ARMS), 2)).T
    return _of_means(rewards, costs, family)


def _of_means(rewards: Floats, costs: Floats, family: str) -> Problem:
    family = look_up("family", family, {"bernoulli": "bernoulli", "beta": "beta"})
    return Problem(with_means(rewards, family), with_means(costs, family))


NAMED: dict[str, Callable[..., Problem]] = {
    "xia2016-10": partial(xia2016, 10),
    "xia2016-50": partial(xia2016, 50),
    "xia2016-10-beta": partial(xia2016, 10, "beta"),
    "xia2016-50-beta": partial(xia2016, 50, "beta"),
    "random": random,
}
"""The problems that the command line knows by name."""
