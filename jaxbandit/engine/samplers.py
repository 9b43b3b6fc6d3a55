"""Each law on the device: how words become values, and how one arm's values are summed.

Sums must stay right over 10^9 pulls, so they are counts, or float32 pairs that carry their own rounding error.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import special

from jaxbandit.engine import alias
from jaxbandit.lanes import gather, settle
from jaxbandit.problems.laws import Bernoulli, Beta, Constant, Discrete, Floats, Law
from jaxbandit.pytree import pytree, static

BETA_CELLS = 1024


class Compensated(NamedTuple):
    """Kahan's running sum. A plain float32 sum drifts, and stalls at 2^24 terms."""

    value: Array
    excess: Array

    @staticmethod
    def zeros(shape: tuple[int, ...]) -> "Compensated":
        return Compensated(jnp.zeros(shape, jnp.float32), jnp.zeros(shape, jnp.float32))

    def add(self, term: Array) -> "Compensated":
        term = term - self.excess
        value = self.value + term
        return Compensated(value, (value - self.value) - term)


class Sampler:
    """`draw` turns a word into the next `group` values of an arm, and `value` picks one of them out."""

    group = 1
    random = True

    def draw(self, word: Array, arm: Array) -> Any:
        raise NotImplementedError

    def value(self, drawn: Any, place: Any) -> Any:
        return drawn

    def zeros(self, shape: tuple[int, ...]) -> Any:
        return Compensated.zeros(shape)

    def add(self, sums: Any, value: Any) -> Any:
        return sums.add(value)

    def total(self, sums: Any, pulls: Array) -> Array:
        return sums.value

    def mean(self, sums: Any, pulls: Array) -> Array:
        return self.total(sums, pulls) / jnp.maximum(pulls, 1)


@pytree
class Coins(Sampler):
    """Bernoulli arms. One word draws eight flips from a table of their 256 patterns, so hashing costs an eighth."""

    table: Any  # [K * 256]
    group = 8

    def draw(self, word: Array, arm: Array) -> Array:
        return alias.draw(self.table, arm << self.group, self.group, word)

    def value(self, drawn: Array, place: Any) -> Array:
        return drawn >> place & 1

    def zeros(self, shape: tuple[int, ...]) -> Array:
        return jnp.zeros(shape, jnp.int32)

    def add(self, sums: Array, value: Array) -> Array:
        return sums + value

    def total(self, sums: Array, pulls: Array) -> Array:
        return sums.astype(jnp.float32)


@pytree
class Fixed(Sampler):
    """Constant arms. In place of a sum, each arm holds its value."""

    values: Any  # [K]
    random = False

    def zeros(self, shape: tuple[int, ...]) -> Array:
        return jnp.broadcast_to(self.values[:, None], shape)

    def add(self, sums: Array, value: Array) -> Array:
        return sums

    def total(self, sums: Array, pulls: Array) -> Array:
        return sums * pulls

    def mean(self, sums: Array, pulls: Array) -> Array:
        return jnp.where(pulls > 0, sums, 0)


@pytree
class Points(Sampler):
    """Discrete arms."""

    table: Any  # [K * 2^bits]
    values: Any  # [2^bits]
    bits: int = static()

    def draw(self, word: Array, arm: Array) -> Array:
        return gather(self.values, alias.draw(self.table, arm << self.bits, self.bits, word))


@pytree
class Cells(Sampler):
    """Beta arms, cut into cells that each have their exact probability and mean. A draw is uniform in its cell."""

    table: Any  # [K * BETA_CELLS]
    low: Any
    width: Any

    def draw(self, word: Array, arm: Array) -> Array:
        bits = alias.bits_for(BETA_CELLS)
        cell = settle((arm << bits) + alias.draw(self.table, arm << bits, bits, word))
        low, width = settle((gather(self.low, cell), gather(self.width, cell)))
        # The words that lead to a cell form runs, and steps of the golden ratio spread any run evenly over [0, 1).
        spread = ((word >> bits) * np.uint32(0x9E3779B9) >> 8).astype(jnp.int32).astype(jnp.float32) * 2.0**-24
        return low + width * spread


def beta_cells(a: Floats, b: Floats) -> tuple[Floats, Floats, Floats]:
    """For each arm and cell: its probability, where its draws start, and how wide they spread."""
    a, b = a[:, None], b[:, None]
    # Quantiles of a flatter law put cells where the density bends: in the tails, and inside a U shape.
    edges = special.betaincinv(a / 3 + 0.1, b / 3 + 0.1, np.linspace(0, 1, BETA_CELLS + 1))
    mass = np.maximum(np.diff(special.betainc(a, b, edges)), 0)
    moment = np.diff(special.betainc(a + 1, b, edges)) * a / (a + b)
    centre = np.clip(moment / np.maximum(mass, 1e-300), edges[:, :-1], edges[:, 1:])
    half = np.minimum(centre - edges[:, :-1], edges[:, 1:] - centre)
    return mass, centre - half, 2 * half


@lru_cache(maxsize=64)
def sampler_for(law: Law) -> Sampler:
    """The law's sampler, for values divided by its scale. Its leaves are NumPy arrays."""
    match law:
        case Bernoulli():
            ones, p = np.bitwise_count(np.arange(2**Coins.group)), law.mean[:, None]
            return Coins(alias.build(p**ones * (1 - p) ** (Coins.group - ones)).ravel())
        case Constant():
            return Fixed((law.mean / law.scale).astype(np.float32))
        case Discrete():
            bits = alias.bits_for(len(law.values))
            values = np.resize(law.values / law.scale, 2**bits).astype(np.float32)
            return Points(alias.build(law.probs).ravel(), values, bits)
        case Beta():
            distinct, which = np.unique([law.a, law.b], axis=1, return_inverse=True)
            mass, low, width = beta_cells(*distinct)
            parts = alias.build(mass), low.astype(np.float32), width.astype(np.float32)
            return Cells(*(part[which.ravel()].ravel() for part in parts))
    raise TypeError(f"cannot draw from a {type(law).__name__}; use Bernoulli, Beta, Constant or Discrete")
