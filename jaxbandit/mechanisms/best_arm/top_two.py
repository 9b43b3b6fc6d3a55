"""Top-two sampling on ratios: an adaptation of the rule for plain rewards."""

import jax.numpy as jnp
from jax import Array

from jaxbandit import checks
from jaxbandit.kernels import choose, over_arms
from jaxbandit.kernels.bits import Bits
from jaxbandit.kernels.lanes import arrays_computed_once, materialize, pick, where_any
from jaxbandit.mechanisms.batched import BatchedMechanism
from jaxbandit.mechanisms.stats import Stats, Task, Verdict
from jaxbandit.mechanisms.sureness.noise import precision
from jaxbandit.pytree import PyTree

# A floor under the variances, which keeps the quotients finite.
LEAST_VAR = 1e-12
# `batches` is counted while the pulls double this many times.
_DOUBLINGS = 5
# With fewer arms than this the batches grow no longer, since a trial can stop only where one ends.
_FEWEST_ARMS = 16


def decisions_for(batches: int, arms: int) -> int:
    """How many batches there are while the pulls double."""
    return -(-batches * max(arms, _FEWEST_ARMS) // _DOUBLINGS)


def scores(stats: Stats) -> tuple[Array, Array, Array]:
    """Each arm's score q, the variance v of one sample's q, and whether its samples define them.

    q is the log ratio, or the ratio itself if rewards may be negative.
    """
    if not stats.reward_is_signed:
        return stats.log_ratio, stats.relative_var, (stats.reward_sum > 0) & (stats.cost_sum > 0)
    # The unit of q is the largest standard deviation, so that the floor under v does not depend on the user's units.
    v = materialize(stats.ratio_var)
    widest = over_arms.max(v)
    widest = jnp.where(widest > 0, widest, 1)
    return materialize(jnp.clip(stats.ratio / jnp.sqrt(widest), -1e12, 1e12)), v / widest, stats.cost_sum > 0


def outlays(stats: Stats, task: Task) -> Array:
    """[K, T]: what each arm has used of the horizon. That is its spend under a budget, and otherwise its pulls."""
    return stats.pulls if task.budget is None else stats.cost_sum


def unless_unknown(arm: Array, known: Array, stats: Stats, bits: Bits, task: Task) -> Array:
    """An arm that cannot be judged yet goes first, but only up to its even share: it may never pay at all."""
    outlay = outlays(stats, task)
    waiting = ~known & (outlay * task.arms < (stats.t if task.budget is None else task.spent))
    return where_any(over_arms.any(waiting), lambda: choose.best(-outlay, bits.fork(2), among=waiting), arm)


@arrays_computed_once
def leader_or_challenger(leader: Array, evidence: Array, weight: Array, bits: Bits, lean: float = 1) -> Array:
    """The leader if its weight is below `lean` times that of all the rest, or else the rival with the least evidence.

    The error falls fastest at that balance, with a `lean` of 1, if each weight is the outlay over the score's variance.
    """
    leads = choose.arm_numbers(weight) == leader
    challenger = choose.best(-evidence, bits.fork(1), among=~leads)
    return jnp.where(pick(weight, leader) < lean * over_arms.sum(jnp.where(leads, 0, weight)), leader, challenger)


def towards_sure(verdict: Verdict, stats: Stats, bits: Bits, task: Task) -> Array:
    """The arm for a trial that stops when it is sure, so that each pull goes where it holds up the test.

    The leader and the evidence are the test's own. A rival that is already beaten is left out of the balance, and is
    the challenger only if the others fall short of it by a whole threshold.
    """
    outlay, leads = outlays(stats, task), choose.arm_numbers(stats.pulls) == verdict.leader
    evidence = verdict.evidence + jnp.log(outlay) + jnp.where(verdict.is_open, 0, verdict.threshold)
    weight = jnp.where(verdict.is_open | leads, outlay * precision(stats), 0)
    return leader_or_challenger(verdict.leader, evidence, weight, bits)


class TopTwo(BatchedMechanism):
    """Pulls the arm with the best ratio, or the rival that is least surely behind it.

    Each arm has n pulls, a score q, the variance v of one sample's q by the delta method, and an outlay m: its spend
    under a budget, and otherwise n. The challenger minimises (q_L − q)²/(2(v_L/n_L + v/n)) + ln m. The leader L is
    pulled if m_L·n_L/v_L < Σ m·n/v over the rest. An arm whose reward, cost or variance is still 0 goes first, up to
    its even share of the outlay so far.

    It decides `batches` times for each arm while the pulls grow 32-fold, counting at least 16 arms.
    """

    batches: int = 40

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self)["batches"] = checks.whole("batches", self.batches, 1, checks.MAX_ROUNDS)

    def decisions(self, task: Task) -> int:
        return decisions_for(self.batches, task.arms)

    def choose_batch(self, state: PyTree, stats: Stats, bits: Bits, task: Task) -> tuple[PyTree, Array]:
        if task.verdict is not None:
            return state, towards_sure(task.verdict, stats, bits, task)
        (q, v, _), n, outlay = scores(stats), stats.pulls, outlays(stats, task)
        known, v = v > 0, materialize(jnp.maximum(v, LEAST_VAR))
        leader = choose.best(q, bits)
        q_l, v_l, n_l = pick((q, v, n), leader)
        evidence = (q_l - q) ** 2 / (2 * (v_l / n_l + v / n)) + jnp.log(outlay)
        arm = leader_or_challenger(leader, evidence, outlay * n / v, bits)
        return state, unless_unknown(arm, known, stats, bits, task)
