"""Operations on a tile of trials, in the forms that XLA compiles well on a CPU."""

from collections.abc import Callable
from functools import reduce
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

Tree = TypeVar("Tree")

_UNCHECKED: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


def gather(table: Array, place: Array) -> Array:
    # XLA clamps every index, and an unsigned one has only one end to check.
    return table.at[place.astype(jnp.uint32)].get(**_UNCHECKED)


def take(tree: Tree, arm: Array) -> Tree:
    """From each leaf [K, T], the entries [T] of each trial's `arm`."""
    return jax.tree.map(lambda leaf: gather(leaf.ravel(), _place(arm)), tree)


def put(tree: Tree, arm: Array, entries: Tree) -> Tree:
    """The reverse of `take`. A scatter: rewriting every arm under a mask is no quicker, even for ten arms."""

    def write(leaf: Array, entry: Array) -> Array:
        return leaf.ravel().at[_place(arm)].set(entry, unique_indices=True, **_UNCHECKED).reshape(leaf.shape)

    return jax.tree.map(write, tree, entries)


def _place(arm: Array) -> Array:
    return (arm * len(arm) + jnp.arange(len(arm), dtype=jnp.int32)).astype(jnp.uint32)


def fold(join: Callable[[Array, Array], Array], rows: Array) -> Array:
    """Fewer rows that reduce to the same, for a `join` such as max that does not mind repeats.

    XLA vectorises a reduction over the leading axis only while that axis is short.
    """
    while len(rows) > 12:
        kept = max(8, -(-len(rows) // 8))
        starts = [*range(0, len(rows) - kept, kept), len(rows) - kept]
        rows = settle(reduce(join, (rows[start : start + kept] for start in starts)))
    return rows


def highest(keys: Array) -> Array:
    """`keys.max(0)`."""
    return fold(jnp.maximum, keys).max(0)


def total(rows: Array) -> Array:
    """`rows.sum(0)` in float32, added in an order that does not depend on the tile's width, as XLA's own may."""
    rows = settle(rows.astype(jnp.float32))
    while len(rows) > 1:
        kept = -(-len(rows) // 12)
        rows = jnp.pad(rows, [(0, -len(rows) % kept)] + [(0, 0)] * (rows.ndim - 1))
        rows = settle(reduce(jnp.add, rows.reshape(-1, kept, *rows.shape[1:])))
    return rows[0]


def paired(first: Array, second: Array) -> Array:
    """Both arrays, settled side by side on a last axis, so that the work which they share is done once."""
    return settle(jnp.where(jnp.arange(2) == 0, first[..., None], second[..., None]))


def settle(tree: Tree) -> Tree:
    """The same values, computed once and stored.

    On a CPU, XLA copies a producer into every loop that reads it, and one look-up stops a whole loop from being
    vectorised. It cannot fuse through a `while`, even one that never runs; jax 0.10 does fuse through a barrier.
    """

    def through_loop(tree: Tree) -> Tree:
        never = lax.optimization_barrier(jnp.int32(0))
        return lax.fori_loop(jnp.int32(0), never, lambda _, tree: jax.tree.map(lambda x: x + x, tree), tree)

    return lax.platform_dependent(tree, cpu=through_loop, default=lambda tree: tree)
