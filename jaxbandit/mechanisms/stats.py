"""What a mechanism may know: the task, and the statistics of its pulls so far."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxbandit.pytree import pytree, static


@pytree
class Task:
    """The rules of a trial, which ends after `rounds` or by `budget`; the other is None.

    On the host they are Python numbers in the user's units. On the device they are scalars in scaled units, and under
    a budget `spent` and `left` [...] follow each trial. An `anytime` mechanism must not read the horizon.
    """

    arms: int = static()
    rounds: Any = None
    budget: Any = None
    spent: Any = None
    left: Any = None  # rounded up a little, so that a cost that fits exactly is affordable
    live: Any = None  # in a schedule: how many arms this phase pulled,
    kept: Any = None  # and how many the next will pull, or 1 after the last
    top: int = static(default=1)  # how many arms are to be named


class MomentsWanted(Exception):
    """Raised while tracing: the engine starts again, and this time keeps the sums behind the variances."""


@dataclass(frozen=True)
class Stats:
    """Each arm's pulls so far, as float32 arrays with the arm axis first. Values are scaled to at most 1."""

    pulls: Array
    reward_sum: Array
    cost_sum: Array
    reward_mean: Array
    cost_mean: Array
    reward_is_random: bool
    cost_is_random: bool
    _t: Array | None
    _moments: tuple[Array, ...] | None

    @property
    def t(self) -> Array:
        """The round being chosen, from 1. It has no arm axis."""
        if self._t is None:
            raise ValueError("a schedule, or an index with local = True, must not read stats.t")
        return self._t

    @property
    def ratio(self) -> Array:
        """Reward over cost: 0 when the reward sum is 0, else +∞ when the cost sum is 0 (equation 5)."""
        return jnp.where(self.reward_sum == 0, 0, self.reward_sum / self.cost_sum)

    @property
    def reward_var(self) -> Array:
        """The sample variance, with n − 1 below the line; 0 before the second pull."""
        return self._moment(0)

    @property
    def cost_var(self) -> Array:
        """As `reward_var`, for the cost."""
        return self._moment(1)

    @property
    def covariance(self) -> Array:
        """The sample covariance of an arm's reward and cost."""
        return self._moment(2)

    @property
    def relative_var(self) -> Array:
        """The variance of one sample's log ratio, by the delta method: var(reward/r − cost/c). 0 where r or c is."""
        (rr, cc, rc), a, b = self._centred(), 1 / self.reward_sum, 1 / self.cost_sum
        apart = rr * a * a + cc * b * b
        v = apart - 2 * rc * a * b
        # Where the reward is in proportion to the cost, all that is left is rounding.
        return jnp.where(v > 1e-6 * apart, v * self.pulls**2 / jnp.maximum(self.pulls - 1, 1), 0)

    def _moment(self, which: int) -> Array:
        return self._centred()[which] / jnp.maximum(self.pulls - 1, 1)

    def _centred(self) -> tuple[Array, ...]:
        if self._moments is None:
            raise MomentsWanted
        return self._moments


def affordable(stats: Stats, task: Task) -> Array:
    """[K, ...]: the arms whose known cost fits the budget left. A random cost is not known, and always may."""
    return jnp.ones(stats.pulls.shape, bool) if stats.cost_is_random else stats.cost_mean <= task.left
