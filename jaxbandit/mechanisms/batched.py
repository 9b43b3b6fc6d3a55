"""Mechanisms that choose an arm for a whole batch of pulls."""

from dataclasses import replace
from typing import ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxbandit.kernels import choose
from jaxbandit.kernels.bits import Bits
from jaxbandit.kernels.lanes import STRIDE, pick, tree_where, where_any
from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.mechanisms.stats import Stats, Task
from jaxbandit.mechanisms.structure import Structure, declares
from jaxbandit.mechanisms.sureness.rule import growing_step, is_on_grid, judge, to_next_point
from jaxbandit.problems.problem import Problem
from jaxbandit.pytree import PyTree, fresh_containers

WARM_UP = 1 + STRIDE
"""The usual pulls of each arm before the first batch."""

# A batch may be twice as large a share of the money so far as of the pulls, so that money shortens only those of the
# dear arms. The small excess keeps round costs off the grid's edges, where rounding would decide a length.
_MONEY_ALLOWANCE = 2.0007
_MOST_PULLS = 2**31 - 1


class Batch(NamedTuple):
    """The state under a budget, where a batch's length depends on its arm."""

    arm: Array  # [T]
    end: Array  # [T]: the pulls of all arms by its end. A step with that many or more begins a new batch.


class BatchedMechanism(Mechanism):
    """The arms take turns in a `warm_up`. Then each batch goes to the arm that `choose_batch` names. Write that and
    `decisions`; `step` follows. The batches grow with the pulls so far, so it needs no horizon. Under a
    budget they are also kept small beside the money spent so far.

    A trial that stops when it is sure is tested before each batch, and `choose_batch` gets the `task.verdict`.
    """

    anytime = tests_itself = is_unit_free = True

    keeps_batch: ClassVar[bool] = True
    """Whether its state under a budget is a `Batch`. With an `init` of its own, its batches follow the pulls alone."""

    def warm_up(self, task: Task) -> int:
        """The pulls of each arm before the first batch. It must not read the horizon."""
        return WARM_UP

    def decisions(self, task: Task) -> int:
        """How many batches there are while the pulls double. It may read only `task.arms`."""
        raise TypeError(f"{type(self).__name__} must define decisions(self, task)")

    def choose_batch(self, state: PyTree, stats: Stats, bits: Bits, task: Task) -> tuple[PyTree, Array]:
        """The next state, and the arm [T] that gets the next batch."""
        raise TypeError(f"{type(self).__name__} must define choose_batch(self, state, stats, bits, task)")

    def init(self, task: Task, bits: Bits) -> PyTree:
        zeros = jnp.zeros(bits.shape, jnp.int32)
        return () if task.budget is None else Batch(arm=zeros, end=zeros)

    def step(self, state: PyTree, stats: Stats, bits: Bits, task: Task) -> tuple[PyTree, Array]:
        pulls = stats.round - 1
        if isinstance(state, Batch):
            batch = where_any(pulls >= state.end, lambda: next_batch(self, stats, bits, task), state)
            return batch, batch.arm
        begins = (
            (pulls <= self.warm_up(task) * task.arms) | is_on_grid(pulls, self.decisions(task)) | (stats.last_arm < 0)
        )
        return where_any(begins, lambda: begin_batch(self, state, stats, bits, task), (state, stats.last_arm))

    def step_structure(self, problem: Problem, task: Task) -> Structure | None:
        return Structure.BATCHES if task.budget is None or declares(self, "keeps_batch") else Structure.PLAIN


def interrupted(state: PyTree, last_arm: Array) -> tuple[PyTree, Array]:
    """For a live agent: the state and the last arm with which the next step begins a new batch."""
    if isinstance(state, Batch):
        return state._replace(end=0 * state.end), last_arm
    return state, 0 * last_arm + choose.NO_ARM


def next_batch(mechanism: BatchedMechanism, stats: Stats, bits: Bits, task: Task) -> Batch:
    """Under a budget, the batch that begins in this round. Its length is a power of two, and ignores the budget."""
    _, arm = begin_batch(mechanism, (), stats, bits, task)
    pulls, (own_pulls, own_cost) = stats.round - 1, pick((stats.pulls, stats.cost_sum), jnp.clip(arm, 0, task.arms - 1))
    # The money so far, as pulls of this arm. An arm that has cost nothing yet is limited by the pulls alone.
    bought = jnp.where(own_cost > 0, _MONEY_ALLOWANCE * task.spent / own_cost * own_pulls, jnp.inf)
    so_far = jnp.where(bought < pulls, bought.astype(jnp.int32), pulls)
    length = jnp.where(pulls < mechanism.warm_up(task) * task.arms, 1, growing_step(so_far, mechanism.decisions(task)))
    return Batch(arm, pulls + jnp.where(arm < 0, 0, jnp.minimum(length, _MOST_PULLS - pulls)))


def batch_size(mechanism: BatchedMechanism, pulls: Array, task: Task) -> Array:
    """By rounds, the length of the batch that begins after this many pulls. In the warm-up, each pull is a batch."""
    return jnp.where(pulls < mechanism.warm_up(task) * task.arms, 1, to_next_point(pulls, mechanism.decisions(task)))


def begin_batch(
    mechanism: BatchedMechanism, state: PyTree, stats: Stats, bits: Bits, task: Task
) -> tuple[PyTree, Array]:
    """The next state, and the arm of the batch that begins in this round, or `choose.SURE` if there is to be none."""

    def in_turn() -> tuple[PyTree, Array]:
        # The better arms go first, since they are the ones that need a pull if the trial ends within this sweep.
        return state, choose.best(stats.ratio, bits, among=choose.argmax_mask(-stats.pulls, ulps=0))

    verdict = task.sureness and judge(stats, bits, task.sureness, task.top)
    chosen_state, chosen = mechanism.choose_batch(fresh_containers(state), stats, bits, replace(task, verdict=verdict))
    if not jnp.issubdtype(dtype := jnp.result_type(chosen), jnp.integer):
        raise TypeError(f"{type(mechanism).__name__}.choose_batch must give arms as integers, not {dtype}")
    # Any negative number spoils the trial, since a batch cannot stop one.
    chosen = jnp.broadcast_to(jnp.maximum(chosen, choose.NO_ARM), bits.shape).astype(jnp.int32)
    if verdict:
        chosen_state, chosen = tree_where(verdict.is_sure, (state, jnp.int32(choose.SURE)), (chosen_state, chosen))
    is_warming = jnp.broadcast_to(stats.round <= mechanism.warm_up(task) * task.arms, bits.shape)
    return where_any(is_warming, in_turn, tree_where(is_warming, (state, chosen), (chosen_state, chosen)))
