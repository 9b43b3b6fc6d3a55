"""Every law as a list of outcomes with their probabilities, in scaled units."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from jaxbandit.problems.laws import Bernoulli, Beta, Constant, Discrete, Floats, Law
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


def factors(problem: Any) -> list[Factor]:
    """One for the reward and one for the cost, or one for both if they come from the same rows."""
    (rewards, reward_probs), (costs, cost_probs) = map(_outcomes, (problem.reward, problem.cost))
    with np.errstate(divide="ignore"):
        if are_paired(problem.reward, problem.cost):
            return [Factor(np.stack([rewards, costs]), np.log(reward_probs))]
        return [
            Factor(np.stack([rewards, 0 * rewards]), np.log(reward_probs)),
            Factor(np.stack([0 * costs, costs]), np.log(cost_probs)),
        ]


def joined(parts: list[Factor]) -> Factor:
    """One factor with every pair of a reward and a cost."""
    if len(parts) == 1:
        return parts[0]
    # Among variants of a problem, a Constant law has its rows only once.
    rows = max(len(part.log_probs) for part in parts)
    parts = [Factor(*(np.tile(x, (rows // x.shape[-2], 1)) for x in part)) for part in parts]
    values, log_probs = (first[..., :, None] + second[..., None, :] for first, second in zip(*parts, strict=True))
    return Factor(values.reshape(*values.shape[:2], -1), log_probs.reshape(len(log_probs), -1))


def outcome_counts(problem: Any) -> list[float]:
    """How many outcomes each of `factors` has, without listing them: infinitely many for a Beta law."""

    def count(law: Law) -> float:
        if isinstance(law, Sampled | Discrete):
            return int(law.counts.max()) if isinstance(law, Sampled) else len(law.values)
        return 1 if isinstance(law, Constant) else 2 if isinstance(law, Bernoulli) else math.inf

    return [count(problem.reward)] + [count(problem.cost)] * (not are_paired(problem.reward, problem.cost))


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
