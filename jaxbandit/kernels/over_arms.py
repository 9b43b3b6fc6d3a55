"""Reductions over the arm axis of an array [K, T], in forms that XLA vectorises across the trials on a CPU."""

import builtins
from functools import reduce

import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.kernels.lanes import materialize

# XLA vectorises a reduction over the leading axis only while that axis has at most this many rows.
_SHORT = 12

# Equal ratios such as 2/6 and 1/3 must tie, though division is not exact on every device.
FEW_ULPS = 4
# The extremes of a sort key. The lower leaves room to subtract a tie's margin.
LEAST, MOST = -(2**31) + FEW_ULPS, 2**31 - 1


def to_sort_key(score: Array, nan: int) -> Array:
    """int32 keys in the order of the float32 scores, one ulp to a step. Integers reduce faster on a CPU."""
    raw = lax.bitcast_convert_type(score.astype(jnp.float32), jnp.int32)
    return jnp.where(jnp.isnan(score), nan, jnp.where(raw < 0, -(raw & MOST), raw))


def from_sort_key(key: Array) -> Array:
    """The reverse of `to_sort_key`."""
    return jnp.where(key < 0, -(-key).view(jnp.float32), key.view(jnp.float32))


def max(values: Array) -> Array:
    """`values.max(0)`"""
    if jnp.issubdtype(values.dtype, jnp.floating):
        return from_sort_key(max(materialize(to_sort_key(values, nan=MOST))))
    while len(values) > _SHORT:
        # Fold up to eight slices onto each other. The last may overlap the one before, which a maximum does not mind.
        kept = builtins.max(8, -(-len(values) // 8))
        starts = [*range(0, len(values) - kept, kept), len(values) - kept]
        values = materialize(reduce(jnp.maximum, (values[start : start + kept] for start in starts)))
    return values.max(0)


def min(values: Array) -> Array:
    """`values.min(0)`"""
    return -max(-values)


def any(mask: Array) -> Array:
    """`mask.any(0)`"""
    return max(mask.astype(jnp.int32)) > 0


def sum(values: Array) -> Array:
    """`values.sum(0)` in float32, added in an order that does not depend on the tile's width, as XLA's own may."""
    return _add_rows(materialize(values.astype(jnp.float32)))


def count(mask: Array) -> Array:
    """`mask.sum(0)`"""
    return _add_rows(mask.astype(jnp.int32))


def _add_rows(rows: Array) -> Array:
    spare = []
    while len(rows) > _SHORT:
        whole = len(rows) // _SHORT * _SHORT
        spare += list(rows[whole:])
        rows = materialize(reduce(jnp.add, jnp.split(rows[:whole], _SHORT)))
    return materialize(reduce(jnp.add, [*rows, *spare]))
