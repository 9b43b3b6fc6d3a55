"""The sums of many pulls from how often each outcome comes up, for laws that have few outcomes.

The counts are a chain of binomials, each over the pulls that the outcomes before it left. That number differs between
trials, so a binomial is drawn a base-4 digit of it at a time, from alias tables.
"""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.drivers import binomial
from jaxbandit.drivers.tile import Tile
from jaxbandit.kernels import alias
from jaxbandit.kernels.lanes import gather, materialize, materialize_pair
from jaxbandit.problems.laws import Constant, Floats
from jaxbandit.problems.outcomes import Factor, factors, joined, outcome_counts
from jaxbandit.pytree import pytree
from jaxbandit.scan.environment import SufficientStats, table_rows

# Each outcome and pair of places has a stream of its own, and there are 1,024.
_MOST_OUTCOMES, _MOST_PLACES = 64, 16
_ROOM = 2**21
_WORK_OF_A_DIGIT = 4


def _bits(place: int) -> int:
    return binomial.bits_for(3 * 4**place)


def _varying(laws: Any, parts: list[Any]) -> list[Any]:
    """Of something for each factor, the entries that need drawing. A Constant arm holds its own value."""
    return [part for part, law in zip(parts, (laws.reward, laws.cost), strict=False) if not isinstance(law, Constant)]


def _outcomes(laws: Any, joint: bool) -> float:
    return (math.prod if joint else sum)(_varying(laws, outcome_counts(laws)))


def places_for(laws: Any, joint: bool, longest: int) -> int:
    """How many digits to build tables for: enough for `longest` pulls, or as many as fit. 0 if counting will not do."""
    if not 1 < (outcomes := _outcomes(laws, joint)) <= _MOST_OUTCOMES:
        return 0
    rows = 4 * outcomes * table_rows(laws)
    sizes = rows * np.cumsum([2 ** _bits(place) for place in range((int(longest).bit_length() + 1) // 2)])
    return int((sizes <= _ROOM).sum())


def work(laws: Any, joint: bool, lengths: Any) -> Floats:
    """Of drawing one arm's sums over each length, in the units of `Job.work`."""
    if not (places := places_for(laws, joint, np.max(lengths))):
        return np.full(np.shape(lengths), np.inf)
    digits = np.minimum(np.ceil(np.log2(np.add(lengths, 1)) / 4) * 2, places)
    return np.ceil(np.divide(lengths, 4**places - 1)) * _outcomes(laws, joint) * (digits + 1) * _WORK_OF_A_DIGIT


@pytree
class Counts:
    """V outcomes of R arms, one factor after another."""

    most: Any  # pulls in one draw
    values: Any  # [2, V, R]: the reward and the cost
    is_last: Any  # [V]: of its factor, so that it takes all the pulls that are left
    table: Any  # flat; for each place, [V, R, digit, 2^bits]
    start: Any  # [places]
    bits: Any  # [places]
    least: Any  # [places, V, R * 4]: the count that a table's first column stands for

    @staticmethod
    def of(laws: Any, joint: bool, longest: int) -> "Counts | None":
        """With `joint`, an outcome is a (reward, cost) pair, which the variances need."""
        if not (places := places_for(laws, joint, longest)):
            return None
        parts = [joined(factors(laws))] if joint else _varying(laws, factors(laws))
        chances = np.concatenate([_chances(part) for part in parts], 1).T
        distinct, which = np.unique(chances.ravel(), return_inverse=True)
        table, least = np.zeros(_ROOM, np.uint32), np.zeros((_MOST_PLACES, chances.size, 4), np.int32)
        bits = np.array([_bits(place) if place < places else 1 for place in range(_MOST_PLACES)], np.int32)
        ends = np.cumsum(4 * chances.size << bits[:places])
        # A place past the last has only the digit 0, for which the first place's table will do.
        start, bits[places:] = np.zeros(_MOST_PLACES, np.int32), bits[0]
        start[1:places] = ends[:-1]
        for place, digit in np.ndindex(places, 4):
            first, weights = binomial.window(digit * 4**place, distinct)
            weights = np.pad(weights, [(0, 0), (0, 2 ** bits[place] - weights.shape[1])])
            table[start[place] : ends[place]].reshape(chances.size, 4, -1)[:, digit] = alias.build(weights)[which]
            least[place, :, digit] = first[which]
        values = np.concatenate([part.values for part in parts], 2).swapaxes(1, 2).astype(np.float32)
        is_last = np.concatenate([np.arange(part.log_probs.shape[1])[::-1] == 0 for part in parts])
        return Counts(
            np.int32(4**places - 1), values, is_last, table, start, bits, least.reshape(_MOST_PLACES, len(chances), -1)
        )

    def add(self, tile: Tile, sums: SufficientStats, arm: Array, length: Array, active: Any = True) -> SufficientStats:
        """The sums of `arm` after `length` more pulls where it is `active`."""

        def piece(i: Array, sums: SufficientStats) -> SufficientStats:
            return self._add_piece(tile, sums, arm, jnp.minimum(length - i * self.most, self.most), active)

        return tile.repeat(
            -(-length // self.most), 20 * len(self.is_last) * (sums.pulls.size // tile.bits.shape[0]), piece, sums
        )

    def _add_piece(self, tile: Tile, sums: SufficientStats, arm: Array, length: Array, active: Any) -> SufficientStats:
        arms, row, before = tile.arms, tile.arms.row(arm), sums.pulls
        every = jnp.broadcast_to(length * active, before.shape)
        # No other draw has a counter from 2^31 up, which leaves all the streams free.
        bits, hashes = tile.bits.at(before.astype(jnp.uint32) | np.uint32(2**31)), (35 - lax.clz(length)) // 4

        def outcome(v: Array, carry: tuple[SufficientStats, Array]) -> tuple[SufficientStats, Array]:
            sums, left = carry

            def two_digits(pair: Array, count: Array) -> Array:
                words = materialize_pair(*bits.fork(v * (_MOST_PLACES // 2) + pair).words(arm))
                return count + sum(self._digit(2 * pair + half, v, row, left, words[..., half]) for half in (0, 1))

            count = lax.fori_loop(jnp.int32(0), hashes * ~self.is_last[v], two_digits, left * self.is_last[v])
            reward, cost = (
                materialize(gather(values[v], row)).astype(sampler.dtype)
                for values, sampler in zip(self.values, (arms.reward, arms.cost), strict=True)
            )
            return arms.add(sums, reward, cost, count), jnp.where(self.is_last[v], every, left - count)

        sums, _ = lax.fori_loop(jnp.int32(0), jnp.int32(len(self.is_last)), outcome, (sums, every))
        return sums._replace(pulls=before + every)

    def _digit(self, place: Array, v: Array, row: Array, left: Array, word: Array) -> Array:
        slot, bits = materialize(4 * row + (left >> 2 * place & 3)), self.bits[place]
        start = self.start[place] + (v * self.least.shape[2] + slot << bits)
        return materialize(gather(self.least[place, v], slot) + alias.draw(self.table, start, bits, word))


def _chances(part: Factor) -> Floats:
    """[R, V]: each outcome's chance, given that it is none of those before."""
    probs = np.exp(part.log_probs)
    rest = probs[:, ::-1].cumsum(1)[:, ::-1]
    return np.minimum(probs / np.where(rest > 0, rest, 1), 1)
