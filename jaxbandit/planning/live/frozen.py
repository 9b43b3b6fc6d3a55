"""The means and variances that imagined pulls are given, while a batch is planned."""

from typing import NamedTuple

import numpy as np
from jax import Array

from jaxbandit.planning.live.experiment import Experiment
from jaxbandit.planning.live.laws import Sides
from jaxbandit.planning.live.ledger import COST, REWARD, Ledger, products
from jaxbandit.problems.laws import Floats, Integers
from jaxbandit.pytree import leaf

# A standard deviation below this share of the mean is lost in float32.
_ROUNDING = 2.0**-21
# This share of a mean shows in float32, and is too small to show in a split.
_NUDGE = 2.0**-14
# With no result at all, a value that can be 0 or 1 is as likely to be either.
_EVEN_ODDS = 0.5


class Frozen(NamedTuple):
    """In scaled units."""

    means: Array  # [2, K, 1]: of the reward and the cost
    moments: Array  # [3, K, 1]: their variances and their covariance

    @staticmethod
    def of(means: Floats, moments: Floats) -> Frozen:
        return Frozen(leaf(means[..., None], np.float32), leaf(moments[..., None], np.float32))


def estimates(experiment: Experiment, sides: Sides, ledger: Ledger) -> tuple[Floats, Floats]:
    """The means [2, K] and the moments [3, K] to freeze: each arm's own, unless its results have shown too little.

    A real pull would soon give an arm a reward, a cost and a variance, but a frozen one never does. So an arm that
    lacks one borrows pulls of a typical arm: one, or as many as it takes to be paid or charged once.
    """
    pulls, means = ledger.pulls, ledger.means / sides.scales
    moments = ledger.squares / products(sides.scales) / np.maximum(pulls - 1, 1)
    typical_mean, typical_moments = _typical(pulls, means, moments)
    with np.errstate(divide="ignore", invalid="ignore"):
        # For values of 0 and 1, this is one over the chance of a 1.
        waits = np.where(typical_mean > 0, 1 + typical_moments[:2] / typical_mean**2, 1)
    is_steady = moments[:2] <= (_ROUNDING * means) ** 2
    is_blank = is_steady & (means == 0)
    is_blank[REWARD] &= not sides.reward.is_signed
    borrowed = np.maximum(np.where(is_blank, waits, 0).max(0), is_steady.all(0))
    share = borrowed / np.maximum(pulls + borrowed, 1)
    gaps = typical_mean - means
    moments = moments + share * (typical_moments - moments) + share * (1 - share) * products(gaps)
    means = means + share * gaps
    for side, stated in enumerate(experiment.stated):
        if not sides[side].is_random:
            means[side] = 1 if stated.known is None else stated.known / sides[side].scale
            moments[[side, 2]] = 0
    return means, moments


def with_one_leader(means: Floats, moments: Floats, rng: np.random.Generator) -> Floats:
    """A real pull would break a tie for the lead. A frozen tie lets a top-two rule find a new leader that is short of
    pulls at every step, so that it never turns to a challenger."""
    ratios, nudged = means[REWARD] / means[COST], means.copy()
    tied = np.flatnonzero(ratios >= ratios.max() - _ROUNDING * abs(ratios.max()))
    if len(tied) > 1:
        leader = rng.choice(tied)
        nudged[REWARD, leader] += _NUDGE * (abs(means[REWARD, leader]) or np.sqrt(moments[REWARD, leader]))
    return nudged


def _typical(pulls: Integers, means: Floats, moments: Floats) -> tuple[Floats, Floats]:
    """The means [2, 1] and the moments [3, 1] of a pull of an arm that is picked at random from those with results."""
    weights = (pulls > 0) / max(int(np.count_nonzero(pulls)), 1)
    mean = means @ weights[:, None]
    moment = (moments + products(means - mean)) @ weights[:, None]
    for side in (REWARD, COST):
        if mean[side] == 0 and moment[side] == 0:
            mean[side] = _EVEN_ODDS / (1 + pulls @ weights)
            moment[side] = mean[side] * (1 - mean[side])
    return mean, moment
