"""A confidence bound on the ratio itself, whose radius comes from the samples."""

import jax.numpy as jnp
from jax import Array

from jaxbandit.mechanisms.hyperparameters import Real
from jaxbandit.mechanisms.index import IndexMechanism
from jaxbandit.mechanisms.stats import Stats


class RatioUCB(IndexMechanism):
    """Pulls the largest (r/c) exp(sqrt(2 rho v ln t / n) + 3 rho ln t / n), in any units.

    v is the variance of one sample's log ratio, from the sample variances and the covariance. The second term brings
    back an arm whose few samples happen to agree. An arm that has paid nothing has no scale at all, so it is pulled
    while n < √t.

    Where rewards can be negative, the bound is r/c + s·(exp(√(2ρ·w·ln t / n)/s + 3ρ·ln t / n) − 1). There w is the
    variance of one sample's ratio, and s = √(r² + the reward's variance)/c is its size, which r/c would understate
    near 0. With r/c for s, the two bounds would be the same.
    """

    rho: Real = 0.25
    grows_with_t = is_unit_free = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("rho", lambda rho: rho > 0, "positive")

    def index(self, stats: Stats) -> Array:
        level = self.rho * jnp.log(stats.t) / stats.pulls
        if stats.reward_is_signed:
            paid = jnp.sqrt(stats.reward_mean**2 + stats.reward_var)
            size = paid / stats.cost_mean
            bound = stats.ratio + size * jnp.expm1(jnp.sqrt(2 * level * stats.ratio_var) / size + 3 * level)
        else:
            paid = stats.reward_sum
            bound = stats.ratio * jnp.exp(jnp.sqrt(2 * level * stats.relative_var) + 3 * level)
        unpaid = jnp.where(stats.pulls**2 < stats.t, jnp.inf, 0)
        return jnp.where(paid == 0, unpaid, jnp.where(stats.cost_sum == 0, jnp.inf, bound))

    def pulls_before_dropping(self, ranked_at: float) -> float:
        return 1
