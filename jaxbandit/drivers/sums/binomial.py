"""Sums of many Bernoulli pulls in one draw, from alias tables built in float64.

`jax.random.binomial` will not do: it is slow, and its variance is wrong in float32 for large counts.
"""

import math
from dataclasses import replace
from typing import Self

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import special

from jaxbandit.drivers.sums.base import ManyPulls, Targets, table_rows
from jaxbandit.kernels.draws import alias
from jaxbandit.kernels.lanes import gather, materialize_pair
from jaxbandit.problems.laws import Floats, Laws
from jaxbandit.pytree import leaf, pytree, static
from jaxbandit.scan import streams
from jaxbandit.scan.environment import SufficientStats
from jaxbandit.scan.loop import Loop

# This size pads the list of sizes, and is too large to be used.
_UNUSED = 2**31 - 1
_DRAW_COST = 6.0
# Building this many entries takes as long as one more draw in each of a few thousand trials.
_ENTRIES_FOR_A_DRAW = 200


def bits_for(size: int) -> int:
    """How many bits number the columns of the table for a sum of `size` pulls."""
    # By Hoeffding's inequality, less than 2^-33 lies further than 3.44·√size from the mean.
    return alias.bits_for(min(size + 1, math.ceil(6.88 * math.sqrt(size)) + 2))


def _room(arms: int, phases: int) -> int:
    """Table entries for one law. It ignores the horizon, so that another horizon compiles nothing."""
    return min(max(arms * phases * 2**10, 2**18), 2**21)


def cut(arms: int, live: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The counts to build tables for, and how many such pieces make up each phase, taking the largest first.

    They are the phases' own lengths if there is room, and otherwise as many powers of two as repay their tables.
    """

    def entries(sizes: list[int]) -> int:
        return arms * sum(2 ** bits_for(size) for size in sizes)

    def pieces(sizes: list[int]) -> np.ndarray:
        left, count = lengths, np.zeros_like(lengths)
        for size in reversed(sizes):
            count, left = count + left // size, left % size
        return count

    sizes, room = sorted(set(lengths.tolist()) - {0}), _room(arms, len(lengths))
    if entries(sizes) > room:
        powers = ([2**j for j in range(top + 1)] for top in range(sizes[-1].bit_length()))
        fitting = (one for one in powers if entries(one) <= room)
        sizes = min(
            fitting, key=lambda one: entries(one) + _ENTRIES_FOR_A_DRAW * float(live @ pieces(one).astype(float))
        )
    return np.array(sizes + [_UNUSED] * (max(len(lengths), 30) - len(sizes)), np.int32), pieces(sizes)


@pytree
class Binomials:
    """A table for each piece size and arm."""

    table: Array  # flat
    start: Array  # [pieces]
    bits: Array  # [pieces]
    least: Array  # [pieces, rows]: the sum that a table's first column stands for

    @staticmethod
    def of(p: Floats, sizes: np.ndarray, phases: int) -> Binomials:
        table = np.zeros(_room(len(p), phases), np.uint32)
        start, bits, least = (np.zeros(shape, np.int32) for shape in (len(sizes), len(sizes), (len(sizes), len(p))))
        distinct, which = np.unique(p, return_inverse=True)
        used = 0
        for piece, size in enumerate(sizes[sizes != _UNUSED].tolist()):
            first, weights = window(size, distinct)
            start[piece], bits[piece], least[piece] = used, bits_for(size), first[which]
            used += len(p) << bits_for(size)
            table[start[piece] : used] = alias.build(weights)[which].ravel()
        return Binomials(*map(leaf, (table, start, bits, least)))

    def draw(self, piece: Array, arm: Array, word: Array) -> Array:
        """Each `arm`'s sum over one piece."""
        bits = self.bits[piece]
        return gather(self.least[piece], arm) + alias.draw(self.table, self.start[piece] + (arm << bits), bits, word)


@pytree
class BinomialSums(ManyPulls):
    """For laws that are binary or constant. It takes the largest pieces that have tables."""

    sizes: Array  # [pieces], rising
    phases: int = static()
    tables: tuple[Binomials | None, ...] = ()  # of the reward and the cost; None for a constant

    has_tables = True

    @staticmethod
    def plan(laws: Laws, live: np.ndarray, lengths: np.ndarray) -> tuple[BinomialSums, float]:
        """With the cost of the phases [P] that each pull `live` arms `lengths` times."""
        sizes, pieces = cut(table_rows(laws), live, lengths)
        return BinomialSums(leaf(sizes), len(lengths)), float(_DRAW_COST * live @ pieces)

    def with_tables(self, laws: Laws) -> Self:
        sizes, both = np.asarray(self.sizes), (laws.reward, laws.cost)
        tables = (Binomials.of(law.mean, sizes, self.phases) if law.is_random else None for law in both)
        return replace(self, tables=tuple(tables))

    def add_piece(
        self, loop: Loop, sums: SufficientStats, targets: Targets, made: Array, left: Array, fuel: Array
    ) -> tuple[SufficientStats, Array, float]:
        piece, row = (self.sizes <= left).sum(dtype=jnp.int32) - 1, loop.environment.row(targets.arm)
        words = materialize_pair(*loop.bits.on(streams.PHASE_SUMS).at(sums.pulls).words(targets.arm))
        reward, cost = (
            total if table is None else sampler.add(total, targets.is_active * table.draw(piece, row, word))
            for total, sampler, table, word in zip(
                (sums.reward, sums.cost),
                (loop.environment.reward, loop.environment.cost),
                self.tables,
                jnp.unstack(words, axis=-1),
                strict=True,
            )
        )
        length = self.sizes[piece]
        added = sums._replace(pulls=sums.pulls + targets.is_active * length, reward=reward, cost=cost)
        return added, length, _DRAW_COST * len(sums.pulls)


def window(size: int | np.ndarray, p: Floats) -> tuple[np.ndarray, Floats]:
    """For each p, which may have a size of its own, the least count worth a column, and the relative probabilities
    from there up."""
    largest = int(np.max(size))
    width = min(2 ** bits_for(largest), largest + 1)
    first = np.clip(np.rint(size * p).astype(np.int64) - width // 2, 0, np.maximum(size + 1 - width, 0))
    k, p, size = first[:, None] + np.arange(width), p[:, None], np.reshape(size, (-1, 1))
    # Steps of the binomial coefficient, since a difference of log-gammas loses its digits at large sizes.
    steps = np.log(np.maximum(size - k + 1, 1) / np.maximum(k, 1))
    logs = np.where(k <= size, steps.cumsum(1) + special.xlogy(k, p) + special.xlog1py(abs(size - k), -p), -np.inf)
    return first, np.exp(logs - logs.max(1, keepdims=True))
