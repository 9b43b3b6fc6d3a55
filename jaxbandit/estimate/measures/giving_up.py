"""The chance that a policy gives up on the best arm, from its own index.

It does so if some unlucky run of pulls leaves that arm's index below a rival's. Chernoff's bound gives the chance of
each such run, and the likeliest one stands for them all.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import special

from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.mechanisms.budgeted.kube import DensestAffordable, FractionalKUBE
from jaxbandit.mechanisms.budgeted.omega_ucb import OmegaUCB
from jaxbandit.mechanisms.budgeted.thompson import BudgetedThompson
from jaxbandit.mechanisms.index import IndexMechanism
from jaxbandit.mechanisms.stats import Stats
from jaxbandit.problems.laws import Floats, Law
from jaxbandit.problems.problem import Problem

# The grid of unlucky runs: so many lengths, and so many sample means each for the reward and the cost.
_LENGTHS, _MEANS = 48, 24
# The likeliest run may lie between the points of the grid, so each exponent is lowered to this share.
_MARGIN = 0.8


class _Side(NamedTuple):
    """The reward or the cost."""

    is_random: bool
    heads: float  # the scaled value of a Bernoulli law's 1, or else 0


def index_of(prepared: Mechanism) -> IndexMechanism | None:
    """An index of one arm that explores no more than the mechanism does, if there is one."""
    if isinstance(prepared, IndexMechanism):
        return prepared if prepared.local or prepared.grows_with_t else None
    if isinstance(prepared, DensestAffordable):
        return FractionalKUBE()
    # In t rounds, Thompson sampling reaches about the posterior's upper 1/t quantile, which is above this bound.
    return OmegaUCB(rho=0.5) if isinstance(prepared, BudgetedThompson) else None


def chances(policy: IndexMechanism, problem: Problem, rounds: float) -> Floats:
    """[K]: for each arm, the chance that the policy still prefers it to the best arm in this round."""
    best, laws = problem.ratios.argmax(), (problem.reward, problem.cost)
    sides = tuple(_Side(law.is_random, 1 / law.scale if law.is_bernoulli else 0) for law in laws)
    (rewards, reward_rates), (costs, cost_rates) = _unlucky(laws[0], best, 0), _unlucky(laws[1], best, 1)
    pulls = np.geomspace(1, max(rounds, 1), _LENGTHS).round()[:, None, None]
    unlucky = np.ravel(_index(policy, *np.broadcast_arrays(pulls, rewards[:, None], costs), rounds, sides))
    exponents = (pulls * (reward_rates[:, None] + cost_rates)).ravel()
    rivals = _index(policy, np.full(problem.arms, rounds), *(law.mean / law.scale for law in laws), rounds, sides)
    # For each rival, find the least exponent among the runs that leave the best arm's index no higher than its own.
    order = unlucky.argsort()
    least = np.r_[np.inf, np.minimum.accumulate(exponents[order])]
    return np.exp(-_MARGIN * least[np.searchsorted(unlucky[order], rivals, side="right")])


def _unlucky(law: Law, arm: np.intp, worst: int) -> tuple[Floats, Floats]:
    """Scaled sample means from an arm's own to the `worst`, 0 or 1, and the rate at which each becomes unlikely."""
    mean = law.mean[arm] / law.scale
    means = np.linspace(mean, worst if law.variance[arm] else mean, _MEANS)
    return means, special.rel_entr(means, mean) + special.rel_entr(1 - means, 1 - mean)


@jax.jit(static_argnames="sides")
def _index(policy: IndexMechanism, n: Array, reward: Array, cost: Array, t: Array, sides: tuple[_Side, _Side]) -> Array:
    """The index in round `t` of arms with `n` pulls and these means, flattened. Each is judged as a lone arm."""
    n, reward, cost = (x.reshape(1, -1).astype(jnp.float32) for x in (n, reward, cost))
    at = jnp.full(n.shape[1:], jnp.maximum(t, 2), jnp.float32)
    # The mean of coin flips fixes their variance. Other samples may all agree, which gives the narrowest radius.
    squares = (n * mean * jnp.maximum(side.heads - mean, 0) for mean, side in zip((reward, cost), sides, strict=True))
    random = sides[0].is_random, sides[1].is_random
    return policy.checked_index(Stats(n, n * reward, n * cost, reward, cost, *random, at, (*squares, 0 * n)))[0]
