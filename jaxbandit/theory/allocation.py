"""The fixed shares of pulls under which the error falls fastest, after Glynn and Juneja (2004).

If arm i has the share w_i, the chance that rival j looks better than the best arm b falls like exp(−n·G_j), where
G_j is the least, over the ratio x at which the two meet, of w_b·I_b(x) + w_j·I_j(x). I is an arm's divergence.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxbandit.problems import tilts
from jaxbandit.problems.laws import Floats
from jaxbandit.problems.outcomes import factors
from jaxbandit.problems.problem import Problem
from jaxbandit.theory.premises import random_sides

_POINTS, _STEPS = 2048, 3000


class Allocation(NamedTuple):
    """What `optimal_allocation` found."""

    shares: Floats
    rate: float
    """The error after n rounds falls like exp(−rate·n)."""


def optimal_allocation(problem: Problem) -> Allocation:
    """The `shares` that maximise the least G_j, and that `rate`. `jb.FixedAllocation(shares)` simulates them.

    >>> import jaxbandit as jb
    >>> optimal_allocation(jb.Problem(jb.Bernoulli([0.6, 0.4, 0.4]))).shares.round(2)
    array([0.41, 0.29, 0.29])
    """
    import optax

    random_sides(problem)
    parts, best = factors(problem), problem.ratios.argmax()
    ratios = problem.ratios * problem.cost.scale / problem.reward.scale
    gaps = ratios[best] - np.delete(ratios, best)
    meeting = np.maximum(ratios[best] - np.r_[0, np.geomspace(gaps.min() / 100, gaps.max(), _POINTS)], 0)
    pieces = np.array_split(meeting, min(_POINTS, 1 + sum(part.values.size for part in parts) // 1000))
    divergence = np.concatenate([tilts.to_ratio(parts, np.outer(x, np.ones(problem.arms)))[1] for x in pieces])
    # No arm need move past its own ratio, away from the other.
    rivals = np.delete(np.where(meeting[:, None] > ratios, divergence, 0), best, 1)
    if (divergence[:, [best]] + rivals).min() > 1e6:
        raise ValueError("no rival can ever look as good as the best arm, so one pull of each arm is enough")

    def rates(shares: Any) -> Any:
        return (shares[best] * divergence[:, [best]] + jnp.delete(shares, best) * rivals).min(0)

    def loss(logits: Any, softness: Any) -> Any:
        return softness * jax.nn.logsumexp(-jnp.log(rates(jax.nn.softmax(logits))) / softness)

    optimiser = optax.adam(optax.exponential_decay(0.3, _STEPS, 1e-5), b2=0.99)

    def step(carry: Any, softness: Any) -> Any:
        updates, state = optimiser.update(jax.grad(loss)(carry[0], softness), carry[1])
        return (carry[0] + updates, state), None

    with jax.enable_x64():
        start = jnp.zeros(problem.arms)
        shares = jax.nn.softmax(jax.lax.scan(step, (start, optimiser.init(start)), np.geomspace(1, 1e-5, _STEPS))[0][0])
        return Allocation(np.asarray(shares), float(rates(shares).min()))
