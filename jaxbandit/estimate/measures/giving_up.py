"""The chance that a policy gives up on the best arm, from its own index.

It does so if some unlucky run of pulls leaves that arm's index below a rival's. Chernoff's bound gives the chance of
each such run, and the likeliest one stands for them all.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import special

from jaxbandit.compiling import compiled
from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.mechanisms.index import IndexMechanism, checked_index
from jaxbandit.mechanisms.registry import is_built_in
from jaxbandit.mechanisms.stats import Stats
from jaxbandit.mechanisms.structure import still_holds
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
    index = prepared.cautious_index() if still_holds(prepared, "cautious_index") else None
    # A memory of each arm does not follow from the pulls and means of an unlucky run.
    return None if index is None or jax.tree.leaves(index.init_arm()) else index


def chances(policy: IndexMechanism, problem: Problem, rounds: float) -> Floats:
    """[K]: for each arm, the chance that the policy still prefers it to the best arm in this round."""
    best, laws = problem.ratios.argmax(), (problem.reward, problem.cost)
    sides = tuple(_Side(law.is_random, 1 / law.scale if law.is_bernoulli else 0) for law in laws)
    (rewards, reward_rates), (costs, cost_rates) = _unlucky(laws[0], best, 0), _unlucky(laws[1], best, 1)
    pulls = np.geomspace(1, max(rounds, 1), _LENGTHS).round()[:, None, None]
    unlucky = np.ravel(_index(policy, np.array(np.broadcast_arrays(pulls, rewards[:, None], costs)), rounds, sides))
    exponents = (pulls * (reward_rates[:, None] + cost_rates)).ravel()
    usual = np.array([np.full(problem.arms, rounds), *(law.mean / law.scale for law in laws)])
    rivals = _index(policy, usual, rounds, sides)
    # For each rival, find the least exponent among the runs that leave the best arm's index no higher than its own.
    order = unlucky.argsort()
    least = np.r_[np.inf, np.minimum.accumulate(exponents[order])]
    return np.exp(-_MARGIN * least[np.searchsorted(unlucky[order], rivals, side="right")])


def _unlucky(law: Law, arm: np.intp, worst: int) -> tuple[Floats, Floats]:
    """Scaled sample means from an arm's own to the `worst`, 0 or 1, and the rate at which each becomes unlikely."""
    mean = law.mean[arm] / law.scale
    means = np.linspace(mean, worst if law.variance[arm] else mean, _MEANS)
    return means, special.rel_entr(means, mean) + special.rel_entr(1 - means, 1 - mean)


def _index(policy: IndexMechanism, arms: Floats, t: float, sides: tuple[_Side, ...]) -> Array:
    """The index in round `t` of `arms` [3, ...] with these pulls, mean rewards and mean costs, flattened."""
    inputs = jax.tree.map(np.float32, (policy, arms.reshape(3, 1, -1), t))
    # A user's index may read globals, which a compiled copy would keep after they change.
    index = (
        compiled(_lone_index, inputs, sides=sides) if is_built_in(type(policy)) else partial(_lone_index, sides=sides)
    )
    return index(*inputs)


def _lone_index(policy: IndexMechanism, arms: Array, t: Array, *, sides: tuple[_Side, ...]) -> Array:
    """Each is judged as the only arm of a trial."""
    n, reward, cost = jnp.asarray(arms)
    at = jnp.full(n.shape[1:], jnp.maximum(t, 2), jnp.float32)
    # The mean of coin flips fixes their variance. Other samples may all agree, which gives the narrowest radius.
    squares = (n * mean * jnp.maximum(side.heads - mean, 0) for mean, side in zip((reward, cost), sides, strict=True))
    random = sides[0].is_random, sides[1].is_random
    stats = Stats(n, n * reward, n * cost, reward, cost, *random, _round=at, _centred_squares=(*squares, 0 * n))
    return checked_index(policy, stats)[0]
