"""Alias tables of binomial and negative binomial counts, where each arm has sizes of its own.

A cheap arm's counts may spread a hundred times as far as a dear one's, so each table is only as wide as it must be.
Shapes: S sizes for each arm, and R rows of arms in the laws.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jax import Array
from numpy.typing import NDArray
from scipy import special

from jaxbandit.drivers.sums import binomial
from jaxbandit.kernels.draws import alias
from jaxbandit.kernels.lanes import gather, materialize
from jaxbandit.problems.laws import Floats
from jaxbandit.pytree import leaf

type Counts = NDArray[np.int64]

# Each tail that a table of failures leaves out has a chance below 2^-34.
_TAIL = 34 * math.log(2)


class Family(NamedTuple):
    """A law with a size and a chance of success. Both functions work entry by entry."""

    bits: Callable[[Counts, Floats], Counts]  # that number the columns of a table
    window: Callable[[Counts, Floats], tuple[Counts, Floats]]  # as `binomial.window`

    def entries(self, sizes: Counts, p: Floats) -> int:
        """How much room the tables take for these sizes [S, R] and chances [R]."""
        sizes, p, _ = _distinct(sizes, p)
        return int((2.0 ** self.bits(sizes, p)).sum())


class CountTables(NamedTuple):
    table: Array  # flat
    start: Array  # [S, R], like the next two
    bits: Array
    least: Array  # the count that a table's first column stands for

    @staticmethod
    def of(family: Family, sizes: Counts, p: Floats, room: int) -> CountTables:
        sizes, p, which = _distinct(sizes, p)
        table, used, bits = np.zeros(room, np.uint32), 0, family.bits(sizes, p)
        start, least = np.zeros((2, len(sizes)), np.int32)
        for width in np.unique(bits):
            (alike,) = np.nonzero(bits == width)
            least[alike], weights = family.window(sizes[alike], p[alike])
            start[alike], end = used + (np.arange(len(alike)) << width), used + (len(alike) << width)
            table[used:end], used = alias.build(weights).ravel(), end
        return CountTables(leaf(table), *(leaf(field[which], np.int32) for field in (start, bits, least)))

    def draw(self, size: Array | int, row: Array, word: Array) -> Array:
        """A count for each `row`, from its table with the number `size`."""
        start, bits, least = materialize([gather(field[size], row) for field in (self.start, self.bits, self.least)])
        return materialize(least + alias.draw(self.table, start, bits, word))


def _distinct(sizes: Counts, p: Floats) -> tuple[Counts, Floats, Counts]:
    """The distinct pairs of a size and a chance, and which of them each entry [S, R] is."""
    chances, chance_number = np.unique(p, return_inverse=True)
    pairs, which = np.unique(sizes.astype(np.int64) * len(chances) + chance_number, return_inverse=True)
    return pairs // len(chances), chances[pairs % len(chances)], which


def _success_bits(pulls: Counts, p: Floats) -> Counts:
    distinct, which = np.unique(pulls, return_inverse=True)
    return np.array([binomial.bits_for(size) for size in distinct.tolist()])[which]


def _failure_range(successes: Counts, p: Floats) -> tuple[Floats, Floats]:
    """By Bernstein's inequality: the law is sub-Gaussian on the left, and sub-gamma with scale 1/p on the right."""
    mean = successes * (1 - p) / p
    spread = np.sqrt(2 * _TAIL * mean / p)
    return np.floor(np.maximum(mean - spread, 0)), np.ceil(mean + spread + _TAIL / p * (mean > 0))


def _failure_bits(successes: Counts, p: Floats) -> Counts:
    least, most = _failure_range(successes, p)
    return np.ceil(np.log2(most - least + 1)).clip(1, 40).astype(np.int64)


def _failure_window(successes: Counts, p: Floats) -> tuple[Counts, Floats]:
    first = _failure_range(successes, p)[0].astype(np.int64)
    k = first[:, None] + np.arange(2 ** _failure_bits(successes, p).max())
    with np.errstate(divide="ignore"):
        steps = np.log(np.where(k > 0, successes[:, None] + k - 1, 1) / np.maximum(k, 1))
    logs = steps.cumsum(1) + special.xlog1py(k, -p[:, None])
    return first, np.exp(logs - logs.max(1, keepdims=True))


SUCCESSES = Family(_success_bits, binomial.window)
"""Among so many pulls: the binomial law."""

FAILURES = Family(_failure_bits, _failure_window)
"""Before so many successes: the negative binomial law."""
