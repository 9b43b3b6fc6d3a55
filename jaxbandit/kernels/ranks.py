"""Choosing several arms by rank, without sorting and without favouring any position."""

import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.kernels import over_arms
from jaxbandit.kernels.bits import Bits, randint
from jaxbandit.kernels.choose import any_of, argmax_mask, arm_numbers, last_of
from jaxbandit.kernels.forms import repeat
from jaxbandit.kernels.lanes import materialize
from jaxbandit.kernels.over_arms import FEW_ULPS, LEAST, MOST, from_sort_key, to_sort_key

# Taking more arms than this one at a time is slower than a search for the cut.
_ONE_AT_A_TIME = 12


def top_k_mask(
    score: Array, count: Array | int, bits: Bits, among: Array | None = None, most: int | None = None
) -> Array:
    """A mask of the `count` highest scores, ties broken at random.

    The `most` that a traced `count` can be changes no result, but saves a GPU from waiting for the host.
    """
    among, count = jnp.ones(score.shape, bool) if among is None else among, jnp.int32(count)

    def one_more(turn: Array, rest: Array) -> Array:
        return rest & (arm_numbers(rest) != any_of(argmax_mask(score, rest), bits, turn))

    def one_at_a_time() -> Array:
        return among & ~repeat(count, most, one_more, among)

    def by_a_cut() -> Array:
        keys = materialize(jnp.where(among, to_sort_key(score, nan=MOST - FEW_ULPS), LEAST))
        cut = _ranked_key(keys, count)
        above = materialize(keys > cut + FEW_ULPS)
        return above | _any_few(among & ~above & (keys >= cut - FEW_ULPS), count - over_arms.count(above), bits)

    if len(score) <= 5 * _ONE_AT_A_TIME or (most is not None and most <= _ONE_AT_A_TIME):
        return one_at_a_time()
    return lax.cond(count <= _ONE_AT_A_TIME, one_at_a_time, by_a_cut)


def values_at(score: Array, rank: Array, deepest: int) -> tuple[Array, Array]:
    """The scores that are `rank`-th and next from the top, for a `rank` [T] of at most `deepest`. Rank 0 gives 0."""

    def remove_highest(turn: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        rest, at_rank, after_rank = carry
        value = over_arms.max(rest)
        rest = jnp.where(arm_numbers(rest) == last_of(rest == value), -jnp.inf, rest)
        return rest, jnp.where(turn == rank, value, at_rank), jnp.where(turn == rank + 1, value, after_rank)

    unset = jnp.zeros(rank.shape, jnp.float32)
    return lax.fori_loop(1, deepest + 2, remove_highest, (score, unset, unset))[1:]


def ranked(score: Array, rank: Array) -> Array:
    """The score that is `rank`-th from the top, counting from 1."""
    return from_sort_key(_ranked_key(materialize(to_sort_key(score, nan=MOST)), rank))


def _ranked_key(keys: Array, rank: Array) -> Array:
    """The highest cut that `rank` keys reach, found a bit at a time."""

    def try_bit(bit: Array, cut: Array) -> Array:
        higher = cut + (jnp.int32(1) << 31 - bit)
        return jnp.where(over_arms.count(keys >= higher) >= rank, higher, cut)

    return lax.fori_loop(jnp.int32(0), jnp.int32(32), try_bit, jnp.full(keys.shape[1:], -(2**31), jnp.int32))


def _any_few(mask: Array, count: Array, bits: Bits) -> Array:
    """`count` of the marked arms, each set as likely as the next (Knuth's selection sampling)."""

    def consider(carry: tuple[Array, Array], arm: tuple[Array, Array]) -> tuple[tuple[Array, Array], Array]:
        (wanted, left), (is_marked, word) = carry, arm
        taken = materialize(is_marked & (randint(word, left) < wanted))
        return (wanted - taken, left - is_marked), taken

    mask = materialize(mask)
    return lax.scan(consider, (count, over_arms.count(mask)), (mask, bits.words(arm_numbers(mask))[0]))[1]
