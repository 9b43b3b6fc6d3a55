"""What every driver works with, and how each of them ends a trial."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.kernels import choose
from jaxbandit.kernels.bits import Bits
from jaxbandit.scan.contract import checked_arm
from jaxbandit.scan.environment import RECOMMEND, STRIDE, Environment, SufficientStats
from jaxbandit.scan.runs import Runs

State = TypeVar("State")

SWEEP = "jaxbandit sweep"

# The tickets of runs whose caller has given up. A compiled loop cannot be killed, so a long one asks.
abandoned: set[int] = set()
_WORK_BETWEEN_ASKING = 2**25  # over all the trials of a tile


@dataclass(frozen=True)
class Tile:
    """T trials of one mechanism, at one value of its hyperparameters."""

    mechanism: Any
    arms: Environment
    bits: Bits
    ticket: Array | None
    values: int  # If there are several, it runs under a vmap named SWEEP.
    top: int

    @property
    def lanes(self) -> int:
        return min(self.values * self.bits.shape[0], 2048)  # An accelerator's wider tiles take little longer.

    def repeat(self, count: Any, work: Any, body: Callable[[Array, State], State], state: State) -> State:
        """`lax.fori_loop`, in the manner of `repeat_while`."""
        return self.repeat_while(
            lambda at: at[0] < count, work, lambda at: (at[0] + 1, body(*at)), (jnp.int32(0), state)
        )[1]

    def repeat_while(
        self, more: Callable[[State], Array], work: Any, body: Callable[[State], State], state: State
    ) -> State:
        """`lax.while_loop` over steps that each take about as long as `work` pulls. With a ticket, Ctrl-C ends it."""
        if self.ticket is None:
            return lax.while_loop(more, body, state)
        stretch = jnp.maximum(1, _WORK_BETWEEN_ASKING // self.lanes // jnp.maximum(work, 1)).astype(jnp.int32)

        def ask(steps: Array) -> Array:
            answer = jax.ShapeDtypeStruct((), jnp.int32)
            return jax.pure_callback(_steps_allowed, answer, self.ticket, stretch, steps, vmap_method="sequential")

        def step(carry: tuple[Array, State]) -> tuple[Array, State]:
            allowed, state = carry
            return lax.cond(allowed == 1, ask, lambda allowed: allowed - 1, allowed), body(state)

        return lax.while_loop(lambda carry: (carry[0] > 0) & more(carry[1]), step, (stretch, state))[1]

    def pull_many(self, own: SufficientStats, arm: Array, count: Array) -> SufficientStats:
        """The sums [T] of `arm` after `count` more pulls. Unless those are fewer than a stride, every trial's arm
        must be at the same place in its stride."""
        head = jnp.minimum(count, (1 - own.pulls[0]) % STRIDE)

        def part(i: Array, own: SufficientStats) -> SufficientStats:
            strides, singles = i * ((count - head) // STRIDE), jnp.where(i == 0, head, (count - head) % STRIDE)
            own = self.repeat(
                strides, 4 * STRIDE, lambda _, own: self.arms.pull(own, self.bits, arm, STRIDE, True), own
            )
            return lax.fori_loop(jnp.int32(0), singles, lambda _, own: self.arms.pull(own, self.bits, arm), own)

        return lax.fori_loop(jnp.int32(head == 0), jnp.int32(2), part, own)

    def share(self, mask: Array) -> Array:
        """The share of marked trials, or the mean of a count, over the whole sweep. Under `vmap`, a loop whose
        condition differs between the values would copy all its state at every step."""
        own = mask.astype(jnp.float32).mean()
        return lax.pmean(own, SWEEP) if self.values > 1 else own

    def index(self, sums: SufficientStats, t: Array | None) -> Array:
        return self.mechanism.checked_index(self.arms.stats(sums, t))

    def own_index(self, own: SufficientStats, t: Array | None) -> Array:
        """The index of one arm [T], or of each arm [K, T], from its own sums alone."""
        if own.pulls.ndim > 1:
            return jax.vmap(self.own_index, (0, None))(own, t)
        return self.index(jax.tree.map(lambda x: x[None], own), t)[0]

    def index_is_own(self, sums: SufficientStats, t: Array | None) -> Array:
        """[K, T]: false where an index is NaN, or changes when the other arms are hidden from it."""
        return jnp.isclose(self.index(sums, t), self.own_index(sums, t), rtol=1e-4, atol=1e-6)

    def finish(self, state: Any, sums: SufficientStats, ok: Array) -> Runs:
        """The recommendation and the sums, with the arm axis still first."""
        stats = self.arms.stats(sums, sums.pulls.sum(0) + 1)
        bits, several = self.bits.fork(RECOMMEND), None
        if self.top == 1:
            choice = checked_arm(self.mechanism, "recommend", self.mechanism.recommend(state, stats, bits), bits)
        else:
            several = self.mechanism.recommend_top(state, stats, bits, self.top)
            choice = choose.best(stats.ratio, bits.fork(251), among=several)
        ok = ok & (choice >= 0) & (choice < self.arms.count)
        reward_scale, cost_scale = self.arms.scales
        return Runs(choice, ok, sums.pulls, stats.reward_sum * reward_scale, stats.cost_sum * cost_scale, several)


def each_horizon(run_to: Callable[[State, Any], tuple[State, Runs]], start: State, plans: Any) -> Runs:
    """`lax.scan` over the horizons' plans, handing on what one leaves for the next."""
    if len(jax.tree.leaves(plans)[0]) > 1:
        return lax.scan(run_to, start, plans)[1]
    # Outside a scan, XLA sees that nobody reads what is handed on.
    return jax.tree.map(lambda x: x[None], run_to(start, jax.tree.map(lambda x: x[0], plans))[1])


def _steps_allowed(ticket: Array, stretch: Array, _: Array) -> np.int32:
    # The unused argument changes within the loop, which keeps XLA from asking once and reusing the answer.
    return np.int32(0 if int(ticket) in abandoned else stretch)
