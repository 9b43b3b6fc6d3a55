"""The sums of many pulls from how often each outcome comes up, for laws that have few outcomes.

The counts are a chain of binomials, each over the pulls that the outcomes before it left. That number differs between
trials, so a binomial is drawn a base-4 digit of it at a time, from alias tables.

Shapes: N outcomes, R rows of arms in the laws, and D places of digits.
"""

import math
from dataclasses import replace
from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import ArrayLike

from jaxbandit.drivers.sums import binomial
from jaxbandit.drivers.sums.base import ManyPulls, Targets, table_rows
from jaxbandit.kernels.draws import alias
from jaxbandit.kernels.forms import repeat
from jaxbandit.kernels.lanes import gather, materialize, materialize_pair
from jaxbandit.problems.laws import Floats, Laws
from jaxbandit.problems.outcomes import Factor, factors, joined, outcome_counts
from jaxbandit.pytree import leaf, pytree, static
from jaxbandit.scan.environment import SufficientStats
from jaxbandit.scan.loop import Loop

# Each outcome and pair of places has a stream of its own, and there are 1,024.
_MOST_OUTCOMES, _MOST_PLACES = 64, 16
# The tables always have this many entries, so that another horizon compiles nothing.
_ROOM = 2**21
_DIGIT_COST = 4


def places_for(laws: Laws, is_joint: bool, longest: int) -> int:
    """How many digits to build tables for: enough for `longest` pulls, or as many as fit. 0 if counting will not do."""
    if not 1 < (outcomes := _outcomes(laws, is_joint)) <= _MOST_OUTCOMES:
        return 0
    rows = 4 * outcomes * table_rows(laws)
    sizes = rows * np.cumsum([2 ** _bits(place) for place in range((int(longest).bit_length() + 1) // 2)])
    return int((sizes <= _ROOM).sum())


def cost_of(laws: Laws, is_joint: bool, lengths: ArrayLike) -> Floats:
    """The cost of drawing one arm's sums over each length."""
    lengths = np.asarray(lengths)
    if not (places := places_for(laws, is_joint, lengths.max())):
        return np.full(lengths.shape, np.inf)
    digits = np.minimum(np.ceil(np.log2(lengths + 1) / 4) * 2, places)
    return np.ceil(lengths / (4**places - 1)) * _outcomes(laws, is_joint) * (digits + 1) * _DIGIT_COST


class Tables(NamedTuple):
    """The outcomes of one factor follow those of the other. N is padded, so that many problems share a program."""

    outcomes: Array
    values: Array  # [2, N, R]: the reward and the cost
    is_last: Array  # [N]: whether an outcome ends its factor, and so takes all the pulls that are left
    table: Array  # flat; for each place, [N, R, digit, 2^bits]
    start: Array  # [D]
    bits: Array  # [D]
    least: Array  # [D, N, R * 4]: the count that a table's first column stands for

    @staticmethod
    def of(parts: list[Factor], places: int) -> Tables:
        chances = np.concatenate([_chances(part) for part in parts], 1).T
        distinct, which = np.unique(chances.ravel(), return_inverse=True)
        table, least = np.zeros(_ROOM, np.uint32), np.zeros((_MOST_PLACES, chances.size, 4), np.int32)
        # A place past the last has only the digit 0, for which the first place's table will do.
        bits = np.array([_bits(place if place < places else 0) for place in range(_MOST_PLACES)], np.int32)
        start, ends = np.zeros(_MOST_PLACES, np.int32), np.cumsum(4 * chances.size << bits[:places])
        start[1:places] = ends[:-1]
        for place, digit in np.ndindex(places, 4):
            first, weights = binomial.window(digit * 4**place, distinct)
            weights = np.pad(weights, [(0, 0), (0, 2 ** bits[place] - weights.shape[1])])
            table[start[place] : ends[place]].reshape(chances.size, 4, -1)[:, digit] = alias.build(weights)[which]
            least[place, :, digit] = first[which]
        values = np.concatenate([part.values for part in parts], 2).swapaxes(1, 2).astype(np.float32)
        is_last = np.concatenate([np.arange(part.log_probs.shape[1])[::-1] == 0 for part in parts])
        padding = 0, 2 ** alias.bits_for(len(chances)) - len(chances)
        return Tables(
            outcomes=leaf(len(chances), np.int32),
            values=leaf(np.pad(values, [(0, 0), padding, (0, 0)])),
            is_last=leaf(np.pad(is_last, padding)),
            table=leaf(table),
            start=leaf(start),
            bits=leaf(bits),
            least=leaf(np.pad(least.reshape(_MOST_PLACES, len(chances), -1), [(0, 0), padding, (0, 0)])),
        )

    def draw(self, place: Array, outcome: Array, row: Array, left: Array, word: Array) -> Array:
        """How often the outcome comes up in the pulls that one digit of `left` stands for."""
        slot, bits = materialize(4 * row + (left >> 2 * place & 3)), self.bits[place]
        start = self.start[place] + (outcome * self.least.shape[2] + slot << bits)
        return materialize(gather(self.least[place, outcome], slot) + alias.draw(self.table, start, bits, word))


@pytree
class Counts(ManyPulls):
    places: Array
    is_joint: bool = static()  # whether an outcome is a pair of a reward and a cost, as the variances need
    most_hashes: int | None = static()  # in the GPU's form, how many each outcome is given; one serves two digits
    tables: Tables | None = None

    has_tables = True

    @staticmethod
    def plan(laws: Laws, is_joint: bool, longest: int, on_gpu: bool = False) -> Counts:
        places = places_for(laws, is_joint, longest)
        return Counts(leaf(places, np.int32), is_joint, (places + 1) // 2 if on_gpu else None)

    def with_tables(self, laws: Laws) -> Self:
        parts = [joined(factors(laws))] if self.is_joint else _random_only(laws, factors(laws))
        return replace(self, tables=Tables.of(parts, int(self.places)))

    @property
    def hashes_in_a_piece(self) -> int:
        assert self.tables is not None and self.most_hashes is not None
        return len(self.tables.is_last) * self.most_hashes

    def add_piece(
        self, loop: Loop, sums: SufficientStats, targets: Targets, made: Array, left: Array, fuel: Array
    ) -> tuple[SufficientStats, Array, Array]:
        assert self.tables is not None
        tables, environment, before = self.tables, loop.environment, sums.pulls
        length, row = jnp.minimum(left, (1 << 2 * self.places) - 1), environment.row(targets.arm)
        every = jnp.broadcast_to(length * targets.is_active, before.shape)
        # No other draw of samples has a counter from 2^31 up, which leaves all the streams free.
        bits = loop.bits.at(before.astype(jnp.uint32) | np.uint32(2**31))
        longest = loop.most_over_sweep(length.max()) if length.ndim else length
        hashes = (35 - lax.clz(longest)) // 4

        def add_outcome(outcome: Array, carry: tuple[SufficientStats, Array]) -> tuple[SufficientStats, Array]:
            (sums, rest), is_last = carry, tables.is_last[outcome]

            def two_digits(pair: Array, count: Array) -> Array:
                words = materialize_pair(*bits.on(outcome * (_MOST_PLACES // 2) + pair).words(targets.arm))
                low, high = (tables.draw(2 * pair + half, outcome, row, rest, words[..., half]) for half in (0, 1))
                return count + low + high

            count = repeat(hashes * ~is_last, self.most_hashes, two_digits, rest * is_last)
            reward, cost = (
                materialize(gather(values[outcome], row)).astype(sampler.dtype)
                for values, sampler in zip(tables.values, (environment.reward, environment.cost), strict=True)
            )
            return environment.add(sums, reward, cost, count), jnp.where(is_last, every, rest - count)

        if self.most_hashes is None:
            sums, _ = repeat(tables.outcomes, None, add_outcome, (sums, every))
        else:
            # Even adding nothing can move the last bit of a compensated sum, so an empty piece is masked.
            sums, _ = repeat(tables.outcomes * (longest > 0), len(tables.is_last), add_outcome, (sums, every))
        draws = tables.outcomes * (before.size // loop.bits.shape[0])
        return sums._replace(pulls=before + every), length, ((2 * hashes + 1) * draws).astype(jnp.float32) * _DIGIT_COST


def _bits(place: int) -> int:
    """How many bits number the columns of this place's tables."""
    return binomial.bits_for(3 * 4**place)


def _random_only[T](laws: Laws, parts: list[T]) -> list[T]:
    """Of something for each factor, the entries that need drawing. A constant arm holds its own value."""
    return [part for part, law in zip(parts, (laws.reward, laws.cost), strict=False) if law.is_random]


def _outcomes(laws: Laws, is_joint: bool) -> float:
    counts = _random_only(laws, outcome_counts(laws))
    return math.prod(counts) if is_joint else sum(counts)


def _chances(part: Factor) -> Floats:
    """[R, N]: each outcome's chance, given that it is none of those before."""
    probs = np.exp(part.log_probs)
    rest = probs[:, ::-1].cumsum(1)[:, ::-1]
    return np.minimum(probs / np.where(rest > 0, rest, 1), 1)
