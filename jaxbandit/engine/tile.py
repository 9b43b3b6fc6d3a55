"""What every driver works with, and how each of them ends a trial."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.engine.arms import RECOMMEND, Arms, Sums
from jaxbandit.mechanisms.bits import Bits

State = TypeVar("State")

# The tickets of runs whose caller has given up. A compiled loop cannot be killed, so a long one asks.
abandoned: set[int] = set()
_WORK_BETWEEN_ASKING = 2**14


class Runs(NamedTuple):
    """The end of each trial. Sums are in the user's units."""

    choice: Array
    """[trials]: the arm that the mechanism named."""
    ok: Array
    """[trials]: false if the trial met a NaN index, so that its figures mean nothing."""
    pulls: Array
    """[trials, arms]"""
    reward_sum: Array
    """[trials, arms]"""
    cost_sum: Array
    """[trials, arms]"""


@dataclass(frozen=True)
class Tile:
    """T trials of one mechanism, at one value of its hyperparameters."""

    mechanism: Any
    arms: Arms
    bits: Bits
    ticket: Array | None

    def repeat(self, count: Any, work: Any, body: Callable[[Array, State], State], state: State) -> State:
        """`lax.fori_loop` over steps that each take about as long as `work` pulls. With a ticket, Ctrl-C ends it."""
        count = jnp.asarray(count, jnp.int32)
        if self.ticket is None:
            return lax.fori_loop(jnp.int32(0), count, body, state)
        stretch = jnp.maximum(1, _WORK_BETWEEN_ASKING // jnp.maximum(work, 1)).astype(jnp.int32)

        def ask(done: Array) -> Array:
            answer = jax.ShapeDtypeStruct((), jnp.int32)
            return jax.pure_callback(_resume_from, answer, self.ticket, done, count, vmap_method="sequential")

        def run_stretch(carry: tuple[Array, State]) -> tuple[Array, State]:
            done = jnp.minimum(carry[0] + stretch, count)
            return lax.cond(done < count, ask, lambda done: done, done), lax.fori_loop(carry[0], done, body, carry[1])

        return lax.while_loop(lambda carry: carry[0] < count, run_stretch, (jnp.int32(0), state))[1]

    def finish(self, state: Any, sums: Sums, ok: Array) -> Runs:
        """The recommendation and the sums, with the arm axis still first."""
        stats = self.arms.stats(sums, sums.pulls.sum(0) + 1)
        choice = self.mechanism.recommend(state, stats, self.bits.fork(RECOMMEND)).astype(jnp.int32)
        ok = ok & (choice >= 0) & (choice < self.arms.count)
        reward_scale, cost_scale = self.arms.scales
        return Runs(choice, ok, sums.pulls, stats.reward_sum * reward_scale, stats.cost_sum * cost_scale)


def _resume_from(ticket: Array, done: Array, count: Array) -> np.int32:
    return np.int32(count if int(ticket) in abandoned else done)
