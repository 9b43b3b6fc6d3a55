"""Many pulls, drawn one by one as the loop draws them, but added up a stride at a time."""

import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.drivers.base import steps_within
from jaxbandit.drivers.sums.base import ManyPulls, Targets
from jaxbandit.kernels import choose
from jaxbandit.kernels.lanes import STRIDE, materialize, put, take
from jaxbandit.pytree import pytree, static
from jaxbandit.scan.environment import SufficientStats
from jaxbandit.scan.loop import Loop


@pytree
class PullByPull(ManyPulls):
    pull_cost: int = static()
    is_aligned: bool = static(default=True)  # False if the arms may be at any place in their strides

    def add_piece(
        self, loop: Loop, sums: SufficientStats, targets: Targets, made: Array, left: Array, fuel: Array
    ) -> tuple[SufficientStats, Array, Array]:
        # A piece ends where a stride does, so that the sums round alike however the pulls are cut into pieces.
        cost, to_stride = jnp.float32(targets.live * self.pull_cost), (1 - made) % STRIDE
        strides = jnp.minimum(steps_within(fuel, STRIDE * cost), left // STRIDE + 1)
        length = jnp.minimum(left, to_stride + STRIDE * strides)
        head, cost = jnp.minimum(length, to_stride), length.astype(jnp.float32) * cost
        if sums.pulls.ndim == 1:
            return self._pull(loop, sums, targets.arm, head, length), length, cost
        packed, arm = choose.pack(jnp.asarray(targets.is_active)), jnp.broadcast_to(targets.arm, sums.pulls.shape)

        def one_row(turn: Array, sums: SufficientStats) -> SufficientStats:
            row = materialize(choose.nth(packed, turn))
            own, its_arm = materialize(take((sums, arm), row))
            return put(sums, row, self._pull(loop, own, its_arm, head, length))

        # It takes an active arm at a time, so that no draw is spent on the others.
        return lax.fori_loop(jnp.int32(0), targets.live, one_row, sums), length, cost

    def _pull(self, loop: Loop, own: SufficientStats, arm: Array, head: Array, length: Array) -> SufficientStats:
        """`head` single pulls, then whole strides, then single pulls up to `length`."""

        def repeat(times: Array, count: int, own: SufficientStats) -> SufficientStats:
            def pull(_: Array, own: SufficientStats) -> SufficientStats:
                is_aligned = self.is_aligned and count == STRIDE
                return loop.add_all(own, loop.environment.draw(own, loop.bits, arm, count, is_aligned))

            return lax.fori_loop(jnp.int32(0), times, pull, own)

        # The head and the rest share this code, so that the single pull is compiled only once.
        def part(is_rest: Array, own: SufficientStats) -> SufficientStats:
            own = repeat(is_rest * ((length - head) // STRIDE), STRIDE, own)
            return repeat(jnp.where(is_rest, (length - head) % STRIDE, head), 1, own)

        return lax.fori_loop(jnp.int32(head == 0), jnp.int32(2), part, own)
