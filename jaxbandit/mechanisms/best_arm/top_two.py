"""Top-two sampling on log ratios: an adaptation of the rule for plain rewards."""

import jax.numpy as jnp
from jax import Array

from jaxbandit import checks
from jaxbandit.kernels import choose, over_arms
from jaxbandit.kernels.bits import Bits
from jaxbandit.kernels.lanes import arrays_computed_once, pick, where_any
from jaxbandit.mechanisms.batched import BatchedMechanism
from jaxbandit.mechanisms.stats import Stats, Task
from jaxbandit.pytree import PyTree

# A floor under the variances, which keeps the quotients finite.
LEAST_VAR = 1e-12


def unless_unknown(arm: Array, known: Array, stats: Stats, bits: Bits, task: Task) -> Array:
    """An arm that cannot be judged yet goes first, but only up to its even share: it may never pay at all."""
    waiting = ~known & (stats.pulls * task.arms < task.rounds)
    return where_any(over_arms.any(waiting), lambda: choose.best(-stats.pulls, bits.fork(2), among=waiting), arm)


@arrays_computed_once
def leader_or_challenger(q: Array, v: Array, n: Array, bits: Bits, caution: float = 1, lean: float = 1) -> Array:
    """The arm to pull, given each arm's log ratio q, the variance v of one sample's q, and its pulls n.

    The challenger minimises (q_L − q)²/(2(v_L/n_L + v/n)) + caution·ln n. The leader L is pulled if
    n_L²/v_L < lean·Σ n²/v over the rest, which is the balance that makes the error fall fastest.
    """
    leader = choose.best(q, bits)
    leads = choose.arm_numbers(q) == leader
    q_l, v_l, n_l = pick((q, v, n), leader)
    evidence = (q_l - q) ** 2 / (2 * (v_l / n_l + v / n)) + caution * jnp.log(n)
    challenger = choose.best(-evidence, bits.fork(1), among=~leads)
    return jnp.where(n_l * n_l / v_l < lean * over_arms.sum(jnp.where(leads, 0, n * n / v)), leader, challenger)


class TopTwo(BatchedMechanism):
    """Pulls the arm with the best ratio, or the rival that is least surely behind it.

    Variances come from the samples, by the delta method. It decides `batches` times for each arm, so a batch is
    about rounds/(batches·K) pulls. An arm whose reward, cost or variance is still 0 goes first, up to its even share.
    """

    batches: int = 40

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self)["batches"] = checks.whole("batches", self.batches, 1, checks.MAX_ROUNDS)

    def decisions(self, task: Task) -> int:
        return self.batches * task.arms

    def choose_batch(self, state: PyTree, stats: Stats, bits: Bits, task: Task) -> tuple[PyTree, Array]:
        v = stats.relative_var
        arm = leader_or_challenger(stats.log_ratio, jnp.maximum(v, LEAST_VAR), stats.pulls, bits)
        return state, unless_unknown(arm, v > 0, stats, bits, task)
