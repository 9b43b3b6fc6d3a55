"""KUBE and fractional KUBE of Tran-Thanh et al. (2012).

They were defined for known costs. With `Constant` costs they pull only what they can afford, and stop when that is
nothing. With random costs they use each arm's mean cost so far, c.
"""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.kernels import choose, over_arms
from jaxbandit.kernels.bits import Bits, bernoulli
from jaxbandit.kernels.lanes import materialize, take
from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.mechanisms.index import IndexMechanism, safe_divide
from jaxbandit.mechanisms.stats import Stats, Task, affordable
from jaxbandit.problems.laws import Constant
from jaxbandit.problems.problem import Problem


def density(stats: Stats) -> Array:
    """(r + √(2·ln t / n)) / c, for n pulls with mean reward r; +∞ before the first pull."""
    return safe_divide(stats.reward_sum + jnp.sqrt(2 * stats.pulls * jnp.log(stats.t)), stats.cost_sum)


class FractionalKUBE(IndexMechanism):
    """Pulls the densest arm: the largest (r + sqrt(2 ln t / n))/c."""

    grows_with_t = True
    anytime = True

    def prepare(self, problem: Problem, task: Task) -> Mechanism:
        super().prepare(problem, task)
        return DensestAffordable() if task.budget is not None and isinstance(problem.cost, Constant) else self

    def index(self, stats: Stats) -> Array:
        return density(stats)


class DensestAffordable(Mechanism):
    plans_by = "budget"

    def step(self, state: Any, stats: Stats, bits: Bits, task: Task) -> tuple[Any, Array]:
        can = affordable(stats, task)
        fresh = can & (stats.pulls == 0)
        arm = choose.best(materialize(density(stats)), bits, among=jnp.where(over_arms.any(fresh), fresh, can))
        return state, jnp.where(arm == choose.NO_ARM, choose.STOP, arm)


class KUBE(DensestAffordable):
    """Packs the budget left with the densest arms, and pulls an arm in proportion to its copies there.

    By falling density, each arm gets m = ⌊left/c⌋ copies and takes m·c off what is left. If no arm fits, it pulls
    the densest.
    """

    def step(self, state: Any, stats: Stats, bits: Bits, task: Task) -> tuple[Any, Array]:
        state, densest = super().step(state, stats, bits, task)
        cost, score = materialize((stats.cost_mean, density(stats)))
        cheapest = over_arms.min(cost)

        def pack_next(carry: tuple[Array, ...]) -> tuple[Array, ...]:
            turn, left, total, picked = carry
            arm = choose.best(score, bits.fork(turn), among=cost <= left)
            each = materialize(take(cost, jnp.maximum(arm, 0)))
            copies = jnp.where(left >= cheapest, jnp.maximum(jnp.floor(left / each), 1), 0)
            # Keeping each newcomer with its share of the total so far picks every arm in proportion.
            picked = jnp.where(bernoulli(bits.fork(turn).words()[1], copies / (total + copies)), arm, picked)
            rest = jnp.clip(left - copies * each, 0, jnp.minimum(left / 2, each * (1 - 2**-22)))
            return turn + 1, jnp.where(copies > 0, rest, -1), total + copies, picked

        # An arm that is unpulled, or free so far, is infinitely dense and would take every copy.
        left = jnp.where(over_arms.any(affordable(stats, task) & (score == jnp.inf)), -1, task.left)
        start: tuple[Array, ...] = jnp.int32(1), left, jnp.zeros_like(left), densest
        return state, lax.while_loop(lambda carry: (carry[1] >= cheapest).any(), pack_next, start)[3]
