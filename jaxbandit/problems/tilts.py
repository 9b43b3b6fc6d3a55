"""Exponential tilts: each arm's law reweighted by exp(θ·(reward, cost)). Large deviations happen by such tilts.

Values are in scaled units. θ has the shape [..., 2, K]: the reward's tilt, then the cost's.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from jaxbandit.problems.laws import Bernoulli, Beta, Constant, Discrete, Floats, Law
from jaxbandit.problems.problem import Problem
from jaxbandit.problems.samples import Sampled, are_paired

_BETA_NODES = 32


class Factor(NamedTuple):
    """An independent part of every arm's (reward, cost), with V outcomes."""

    values: Any  # [2, K, V]
    log_probs: Any  # [K, V]

    def exponents(self, theta: Any) -> Any:
        return self.log_probs + (theta[..., None] * self.values).sum(-3)

    def probs(self, theta: Floats) -> Floats:
        return special.softmax(self.exponents(theta), -1)


def factors(problem: Problem) -> list[Factor]:
    """One for the reward and one for the cost, or one for both if they come from the same rows."""
    (rewards, reward_probs), (costs, cost_probs) = map(_outcomes, (problem.reward, problem.cost))
    with np.errstate(divide="ignore"):
        if are_paired(problem.reward, problem.cost):
            return [Factor(np.stack([rewards, costs]), np.log(reward_probs))]
        return [
            Factor(np.stack([rewards, 0 * rewards]), np.log(reward_probs)),
            Factor(np.stack([0 * costs, costs]), np.log(cost_probs)),
        ]


def log_mgf(parts: list[Factor], theta: Any, logsumexp: Any = special.logsumexp) -> Any:
    """[..., K]: ln E exp(θ·(reward, cost))."""
    return sum(logsumexp(part.exponents(theta), axis=-1) for part in parts)


def moments(parts: list[Factor], theta: Floats, power: int = 1) -> Floats:
    """[..., 2, K]: the tilted mean of the reward and of the cost, or of a power of them."""
    return np.sum([(part.probs(theta)[..., None, :, :] * part.values**power).sum(-1) for part in parts], 0)


def to_ratio(parts: list[Factor], ratio: Floats) -> tuple[Floats, Floats]:
    """The gentlest tilt that gives each arm the ratio [..., K], and its divergence: the chance that n pulls show
    that ratio is about exp(−n·divergence). A ratio out of an arm's reach gets an enormous tilt."""
    direction = np.stack([np.ones_like(ratio), -ratio], -2) / np.maximum(ratio, 1)[..., None, :]
    low, high = np.full(ratio.shape, -30.0), np.full(ratio.shape, 30.0)
    for _ in range(45):
        middle = (low + high) / 2
        theta = np.sinh(middle)[..., None, :] * direction
        above = (moments(parts, theta) * direction).sum(-2) > 0
        low, high = np.where(above, low, middle), np.where(above, middle, high)
    return theta, np.maximum(-log_mgf(parts, theta), 0)


def _outcomes(law: Law) -> tuple[Floats, Floats]:
    """Values and probabilities [K, V]. A Beta law gives the Gauss rule that matches its first 63 moments."""
    values: Any
    match law:
        case Bernoulli():
            values, probs = np.arange(2), np.c_[1 - law.mean, law.mean]
        case Constant():
            values, probs = law.mean[:, None], np.ones((len(law.mean), 1))
        case Discrete():
            values, probs = law.values, law.probs
        case Sampled():
            values, counts = law.by_arm(), law.counts[:, None]
            probs = (np.arange(counts.max()) < counts) / counts if law.probs is None else law.probs
        case Beta():
            if (law.a + law.b).max() > 1000:
                raise ValueError("large deviations of a Beta law can be computed only for a + b up to 1,000")
            rules = [special.roots_jacobi(_BETA_NODES, b - 1, a - 1) for a, b in zip(law.a, law.b, strict=True)]
            nodes, weights = np.transpose(rules, (1, 0, 2))
            values, probs = (nodes + 1) / 2, weights / weights.sum(1, keepdims=True)
    return np.broadcast_to(values / law.scale, probs.shape), probs
