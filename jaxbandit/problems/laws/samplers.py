"""Each law on the device: how words become values, and how one arm's values are summed.

Sums must stay right over 10^9 pulls, so they are counts, or float32 pairs that carry their own rounding error.
"""

from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.kernels import alias
from jaxbandit.kernels.compensated import Compensated
from jaxbandit.kernels.lanes import gather, materialize
from jaxbandit.problems.laws import Bernoulli, Beta, Constant, Discrete, Law
from jaxbandit.problems.laws.beta_table import BETA_CELLS, beta_tables
from jaxbandit.problems.problem import Problem
from jaxbandit.problems.samples import Sampled
from jaxbandit.pytree import pytree, static

_RAREST = 1e-8


@pytree
class Sampler:
    """`draw` turns a word into the next `group` values of an arm, and `unpack` lists them."""

    group = 1
    random = True
    dtype = "float32"  # of a value

    def draw(self, word: Array, arm: Array) -> Any:
        raise NotImplementedError

    def unpack(self, drawn: Array, skip: Any, count: int) -> list[Array]:
        """`count` values from the draws of successive words, after the first `skip` of the first word."""
        return list(drawn)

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
    dtype = "int32"

    def draw(self, word: Array, arm: Array) -> Array:
        return alias.draw(self.table, arm << self.group, self.group, word)

    def unpack(self, drawn: Array, skip: Any, count: int) -> list[Array]:
        flips = (drawn[0] if len(drawn) == 1 else drawn[0] | drawn[1] << self.group) >> skip
        return [flips >> j & 1 for j in range(count)]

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
        return sums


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
        cell = materialize((arm << bits) + alias.draw(self.table, arm << bits, bits, word))
        low, width = materialize((gather(self.low, cell), gather(self.width, cell)))
        # The words that lead to a cell form runs, and steps of the golden ratio spread any run evenly over [0, 1).
        spread = ((word >> bits) * np.uint32(0x9E3779B9) >> 8).astype(jnp.int32).astype(jnp.float32) * 2.0**-24
        return low + width * spread


@pytree
class Rows(Sampler):
    """Logged rows: each as likely, or by an alias table for each arm."""

    values: Any  # [rows], or [rows, 2] for a reward with its cost
    starts: Any  # [K]
    counts: Any  # [K]
    table: Any = None
    bits: int = static(default=0)

    def draw(self, word: Array, arm: Array) -> Array:
        if self.table is None:
            # The top half of word × count, from 16-bit halves.
            count, high, low = materialize(gather(self.counts, arm)), word >> 16, word & 0xFFFF
            middle = high * (count & 0xFFFF) + (low * (count & 0xFFFF) >> 16)
            row = high * (count >> 16) + (middle >> 16) + ((middle & 0xFFFF) + low * (count >> 16) >> 16)
        else:
            row = alias.draw(self.table, arm << self.bits, self.bits, word)
        return gather(self.values, materialize(materialize(gather(self.starts, arm)) + row.astype(jnp.int32)))


_built: WeakKeyDictionary[Law, dict[tuple[Law, ...], Sampler]] = WeakKeyDictionary()


def sampler_for(law: Law, *paired: Any) -> Sampler:
    """The law's sampler, for values divided by its scale. Its leaves are NumPy arrays."""
    known = _built.setdefault(law, {})
    if paired not in known:
        known[paired] = _build(law, *paired)
    return known[paired]


def table_rows(laws: Any) -> int:
    """K for a problem, and M × K for its variants."""
    return max(len(laws.reward.mean), len(laws.cost.mean))


def flips_only(problem: Any) -> bool:
    """Whether every value that a mechanism sees is 0, 1 or a constant."""
    laws = problem.reward, problem.cost
    return all(isinstance(law, Constant) or (isinstance(law, Bernoulli) and law.scale == 1) for law in laws)


def pull_work(problem: Any) -> int:
    """Of drawing one pull in a stride, in the units of `Job.work`."""
    return 1 if flips_only(problem) else 5


def check_resolution(problem: Problem) -> None:
    """Refuse an arm whose mean rests on outcomes too rare for a 32-bit word."""
    for role, law in (("reward", problem.reward), ("cost", problem.cost)):
        if isinstance(law, Bernoulli | Discrete):
            probs, values = (law.probs, law.values) if isinstance(law, Discrete) else (law.mean[:, None], np.ones(1))
            for arm in np.flatnonzero((probs * (probs < _RAREST)) @ values > 1e-3 * law.mean)[:1]:
                raise ValueError(
                    f"arm {problem.shown(arm)}'s mean {role} rests on a probability below {_RAREST:g}, "
                    "which 32-bit sampling cannot resolve; round it to 0, or count a batch of pulls as one"
                )


def _build(law: Law, *paired: Any) -> Sampler:
    match law:
        case Bernoulli() if law.scale != 1:
            return _build(Discrete([0, 1], np.c_[1 - law.mean, law.mean], scale=law.scale))
        case Bernoulli():
            ones, p = np.bitwise_count(np.arange(2**Coins.group)), law.mean[:, None]
            return Coins(alias.build(p**ones * (1 - p) ** (Coins.group - ones)).ravel())
        case Constant():
            return Fixed((law.mean / law.scale).astype(np.float32))
        case Discrete():
            bits = alias.bits_for(len(law.values))
            values = np.resize(law.values / law.scale, 2**bits).astype(np.float32)
            return Points(alias.build(law.probs).ravel(), values, bits)
        case Sampled():
            values = np.stack([one.values / one.scale for one in (law, *paired)], -1, dtype=np.float32)
            rows = Rows(values if paired else values[:, 0], law.starts.astype(np.int32), law.counts.astype(np.uint32))
            if law.probs is None:
                return rows
            return replace(rows, table=alias.build(law.probs).ravel(), bits=alias.bits_for(law.probs.shape[1]))
        case Beta():
            table, low, width = beta_tables(law.a, law.b)
            return Cells(table, low / np.float32(law.scale), width / np.float32(law.scale))
    raise TypeError(f"cannot draw from a {type(law).__name__}; use Bernoulli, Beta, Constant or Discrete")
