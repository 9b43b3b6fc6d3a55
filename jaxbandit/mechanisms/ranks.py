"""Choosing several arms by rank, without sorting and without favouring any position."""

import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.lanes import marked, settle
from jaxbandit.mechanisms.bits import Bits, below
from jaxbandit.mechanisms.choose import FEW_ULPS, LEAST, MOST, any_of, arm_numbers, leaders, ordered, unordered

# Taking more arms than this one at a time is slower than a search for the cut.
_ONE_AT_A_TIME = 12


def several(score: Array, count: Array | int, bits: Bits, among: Array | None = None) -> Array:
    """A mask of the `count` highest scores, ties broken at random."""
    among, count = jnp.ones(score.shape, bool) if among is None else among, jnp.int32(count)

    def one_more(turn: Array, rest: Array) -> Array:
        return rest & (arm_numbers(rest) != any_of(leaders(score, rest), bits, turn))

    def one_at_a_time() -> Array:
        return among & ~lax.fori_loop(jnp.int32(0), count, one_more, among)

    def by_a_cut() -> Array:
        keys = settle(jnp.where(among, ordered(score, nan=MOST - FEW_ULPS), LEAST))
        cut = _ranked_key(keys, count)
        above = settle(keys > cut + FEW_ULPS)
        return above | _any_few(among & ~above & (keys >= cut - FEW_ULPS), count - marked(above), bits)

    if len(score) <= 5 * _ONE_AT_A_TIME:
        return one_at_a_time()
    return lax.cond(count <= _ONE_AT_A_TIME, one_at_a_time, by_a_cut)


def ranked(score: Array, rank: Array) -> Array:
    """The score that is `rank`-th from the top, counting from 1."""
    return unordered(_ranked_key(settle(ordered(score, nan=MOST)), rank))


def _ranked_key(keys: Array, rank: Array) -> Array:
    """The highest cut that `rank` keys reach, found a bit at a time."""

    def try_bit(bit: Array, cut: Array) -> Array:
        higher = cut + (jnp.int32(1) << 31 - bit)
        return jnp.where(marked(keys >= higher) >= rank, higher, cut)

    return lax.fori_loop(jnp.int32(0), jnp.int32(32), try_bit, jnp.full(keys.shape[1:], -(2**31), jnp.int32))


def _any_few(mask: Array, count: Array, bits: Bits) -> Array:
    """`count` of the marked arms, each set as likely as the next (Knuth's selection sampling)."""

    def consider(carry: tuple[Array, Array], arm: tuple[Array, Array]) -> tuple[tuple[Array, Array], Array]:
        (wanted, left), (is_marked, word) = carry, arm
        taken = settle(is_marked & (below(word, left) < wanted))
        return (wanted - taken, left - is_marked), taken

    mask = settle(mask)
    return lax.scan(consider, (count, marked(mask)), (mask, bits.words(arm_numbers(mask))[0]))[1]
