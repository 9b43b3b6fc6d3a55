"""The two moves of the block merge: looking ahead on an arm, and committing the best block."""

from functools import partial, reduce
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.drivers.indices import Indices
from jaxbandit.kernels import choose
from jaxbandit.kernels.interleaved import Interleaved
from jaxbandit.kernels.lanes import STRIDE, materialize
from jaxbandit.kernels.over_arms import LEAST, MOST, to_sort_key
from jaxbandit.kernels.tournament import Tournament
from jaxbandit.scan.environment import Sample, SufficientStats
from jaxbandit.scan.loop import Loop


class Front(NamedTuple):
    """How far each arm has got."""

    sums: SufficientStats
    lowest: Array  # M, as a sort key

    @staticmethod
    def at(sums: SufficientStats) -> "Front":
        return Front(sums, jnp.full(sums.pulls.shape, MOST, jnp.int32))


def after(loop: Loop, indices: Indices, front: Front, samples: list[Sample], wanted: Array | None = None) -> Front:
    """The front after these samples, or after those whose bits are set in `wanted`."""
    sums, shown = front.sums, []
    for place, (reward, cost) in enumerate(samples):
        index, is_made = indices.alone(sums), None if wanted is None else wanted >> place & 1
        shown.append(index if is_made is None else jnp.where(is_made > 0, index, jnp.inf))
        sums = loop.add(sums, reward, cost, is_made)
    return Front(sums, jnp.minimum(front.lowest, to_sort_key(reduce(jnp.minimum, shown), nan=LEAST)))


def look_ahead(loop: Loop, indices: Indices, is_aligned: bool, pulls: Array, front: Front, arm: Array) -> Front:
    """The front of `arm` after more `pulls`, which are whole strides or part of one."""

    def stride(count: int, _: Array, front: Front) -> Front:
        return after(loop, indices, front, loop.environment.draw(front.sums, loop.bits, arm, count, is_aligned))

    def masked_stride(_: Array, front: Front) -> Front:
        """Draw a whole stride, from its beginning if it is aligned, and keep those of its pulls that are wanted."""
        start, used = front.sums.pulls, jnp.int32(0)
        if is_aligned:
            start, used = (start - 1 & -STRIDE) + 1, start - 1 & STRIDE - 1
        samples = loop.environment.draw(front.sums._replace(pulls=start), loop.bits, arm, STRIDE, is_aligned)
        return after(loop, indices, front, samples, materialize((1 << jnp.minimum(pulls, STRIDE)) - 1 << used))

    if loop.environment.is_binary:
        # Eight such pulls come from one hash. The mask costs a tenth of their time, but with it one loop serves every
        # size of block, which spares a quarter of the compilation.
        return lax.fori_loop(jnp.int32(0), -(-pulls // STRIDE), masked_stride, front)
    front = lax.fori_loop(jnp.int32(0), pulls // STRIDE, partial(stride, STRIDE), front)
    return lax.fori_loop(jnp.int32(0), pulls % STRIDE, partial(stride, 1), front)


def commit(further: partial[Front], order: Array, done: Front, ahead: Front, count: Array) -> tuple[Front, Front]:
    """Commit the best block and look further on its arm, `count` times."""

    def one_block(_: Array, carry: tuple[Interleaved, Tournament]) -> tuple[Interleaved, Tournament]:
        fronts, tournament = carry
        rank = tournament.leader()
        arm = choose.arm_of(rank)
        _, done = fronts.take(arm)
        ahead = further(done, arm)
        return fronts.put(arm, (done, ahead)), tournament.replay(ahead.lowest, rank)

    start = Interleaved.of((done, ahead)), Tournament.of(ahead.lowest, order)
    return lax.fori_loop(jnp.int32(0), count, one_block, start)[0].tree(order.shape)
