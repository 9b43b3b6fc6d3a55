"""What a mechanism may know: the task, and the statistics of its pulls so far."""

from typing import Annotated, Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxbandit.kernels.forms import launch_apart
from jaxbandit.kernels.lanes import materialize
from jaxbandit.pytree import PyTree, pytree, static

type Amount = Annotated[Any, "a Python number on the host, an array on the device, or None if it does not apply"]


class Sureness(NamedTuple):
    """How sure a trial must be to stop before its horizon, which is then only a cap."""

    delta: Amount  # the error probability that is aimed for
    tolerance: Amount = 0.0  # An arm within this share of the best ratio will do.


class Verdict(NamedTuple):
    """What the test of sureness makes of the pulls so far."""

    leader: Array  # [T]: the arm with the best ratio
    evidence: Array  # [K, T]: that each other arm is worse than the arms that would be named
    threshold: Array  # [T]
    is_open: Array  # [K, T]: the other arms whose evidence has not passed the threshold
    is_sure: Array  # [T]: whether there are none


@pytree
class Task:
    """The rules of a trial, which ends after `rounds` or by `budget`; the other is None.

    On the host they are Python numbers in the user's units. On the device they are scalars in scaled units, and under
    a budget `spent` and `left` follow each trial.
    """

    arms: int = static()
    rounds: Amount = None
    budget: Amount = None
    spent: Amount = None  # [T]
    left: Amount = None  # [T], rounded up a little so that a cost that fits exactly is affordable
    top: int = static(default=1)  # how many arms are to be named
    plan: PyTree = None  # on the device, what the mechanism's `make_plan` returned
    sureness: Sureness | None = None  # if the trial stops when it is sure
    verdict: Verdict | None = None  # in such a trial, given to `choose_batch`


@pytree
class Stats:
    """Each arm's pulls so far, as float32 arrays with the arm axis first. Values are scaled to at most 1."""

    pulls: Array  # [K, T], like the next four
    reward_sum: Array
    cost_sum: Array
    reward_mean: Array
    cost_mean: Array
    reward_is_random: bool = static()
    cost_is_random: bool = static()
    memory: PyTree = ()  # leaves [K, T]: what `observe_arm` keeps
    _round: Array | None = None  # [T]. A driver that takes pulls out of order has none to give.
    _last_arm: Array | None = None  # [T]
    _centred_squares: tuple[Array, ...] | None = None  # [K, T] each: of the reward, the cost and their product
    reward_is_signed: bool = static(default=False)  # whether a reward can be negative
    is_bernoulli: bool = static(default=False)  # whether the reward and the cost are independent, and 0 or 1 if random

    @property
    def t(self) -> Array:
        """The round being chosen, from 1. It has no arm axis."""
        return self.round.astype(jnp.float32)

    @property
    def round(self) -> Array:
        """`t` as an integer, since a float32 cannot count past 2^24."""
        if self._round is None:
            raise ValueError("a schedule, or an index with local = True, must not read stats.t")
        return self._round

    @property
    def last_arm(self) -> Array:
        """In `step`, the arm of each trial's latest pull, or 0 before the first."""
        if self._last_arm is None:
            raise ValueError("only a step that you write yourself may read stats.last_arm")
        return self._last_arm

    @property
    def ratio(self) -> Array:
        """Reward over cost: 0 when the reward sum is 0, else ±∞, by its sign, when the cost sum is 0 (equation 5)."""
        return jnp.where(self.reward_sum == 0, 0, self.reward_sum / self.cost_sum)

    @property
    def standing(self) -> Array:
        """`ratio`, for ranking the arms. Where ratios can be negative, an arm with no pull gets −∞ in place of 0."""
        return jnp.where(self.pulls == 0, -jnp.inf, self.ratio) if self.reward_is_signed else self.ratio

    @property
    def log_ratio(self) -> Array:
        """ln `ratio`, kept finite: a ratio of 0 gives −99, and an infinite one 99."""
        return materialize(jnp.clip(jnp.log(self.ratio), -99, 99))

    @property
    def reward_var(self) -> Array:
        """The unbiased sample variance; 0 before the second pull."""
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
        (rr, cc, rc), a, b = self.centred_squares, 1 / self.reward_sum, 1 / self.cost_sum
        apart = rr * a * a + cc * b * b
        v = apart - 2 * rc * a * b
        # Where the reward is in proportion to the cost, all that is left is rounding.
        return jnp.where(v > 1e-6 * apart, v * self.pulls**2 / jnp.maximum(self.pulls - 1, 1), 0)

    @property
    def ratio_var(self) -> Array:
        """The variance of one sample's ratio, by the delta method: var(reward − ratio·cost)/c². 0 where c is."""
        squares = self.residual_squares
        return jnp.where(squares > 0, squares / (self.cost_mean**2 * jnp.maximum(self.pulls - 1, 1)), 0)

    @property
    def residual_squares(self) -> Array:
        """The sum of (reward − ratio·cost)² over an arm's pulls; 0 if that is only rounding or the ratio is ±∞."""
        (rr, cc, rc), ratio = self.centred_squares, self.ratio
        apart = rr + cc * ratio * ratio
        squares = apart - 2 * rc * ratio
        return jnp.where(squares > 1e-6 * apart, squares, 0)

    def _moment(self, which: int) -> Array:
        return self.centred_squares[which] / jnp.maximum(self.pulls - 1, 1)

    @property
    def centred_squares(self) -> tuple[Array, ...]:
        """The sums of the squares of an arm's rewards and costs, measured from their means, and of their product."""
        if self._centred_squares is None:
            raise ValueError("a mechanism that reads variances must do so for every shape of tile")
        return self._centred_squares


def affordable(stats: Stats, task: Task) -> Array:
    """[K, T]: the arms whose known cost fits the budget left. A random cost is not known, and always may."""
    if stats.cost_is_random:
        # XLA would otherwise reduce this constant while compiling, which takes many seconds for a GPU's tile.
        return launch_apart(jnp.ones(stats.pulls.shape, bool))
    return stats.cost_mean <= task.left
