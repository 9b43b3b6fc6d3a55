"""UCB-SC+ of Watanabe et al. (2018)."""

import jax.numpy as jnp
from jax import Array

from jaxbandit.kernels.lanes import materialize
from jaxbandit.mechanisms.index import IndexMechanism, safe_divide
from jaxbandit.mechanisms.stats import Stats


class UCBSC(IndexMechanism):
    """Pulls the steepest ratio within a disc around each arm's (cost, reward).

    For n pulls with mean reward r and mean cost c: a = ln((t − 1)/n)/(2n), g = √(a/(r² + c² − a)), and the index is
    (r + g·c)/(c − g·r), or +∞ if c² ≤ a.
    """

    grows_with_t = True

    def index(self, stats: Stats) -> Array:
        # Sums in place of means: a is multiplied by n², and the fraction by n·√(r² + c² − a).
        reward, cost = stats.reward_sum, stats.cost_sum
        # A CPU takes twice as long over one loop with the log and the roots as over a loop for each.
        a = stats.pulls * materialize(jnp.log((stats.t - 1) / stats.pulls)) / 2
        radius, tangent = jnp.sqrt(a), jnp.sqrt(reward**2 + cost**2 - a)
        index = safe_divide(reward * tangent + radius * cost, cost * tangent - radius * reward)
        return jnp.where(cost**2 <= a, jnp.inf, index)
