"""What the ways of adding many pulls have in common: they go a piece at a time, and can pause between pieces."""

from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from jaxbandit.drivers.base import while_fuelled
from jaxbandit.problems.laws import Laws
from jaxbandit.pytree import pytree
from jaxbandit.scan.environment import SufficientStats
from jaxbandit.scan.loop import Loop


class Targets(NamedTuple):
    """The arms to be pulled: rows [R, T] of which `live` are active in each trial, or one arm [T] of each trial.

    With `is_active` left as True, every row is pulled.
    """

    arm: Array
    is_active: Array | bool = True
    live: Array | int = 1


@pytree
class ManyPulls:
    def with_tables(self, laws: Laws) -> Self:
        return self

    @property
    def has_tables(self) -> bool:
        """Whether `with_tables` builds any."""
        return False

    @property
    def hashes_in_a_piece(self) -> int:
        """In the GPU's form, about how many a piece takes for each row."""
        return 1

    def add(
        self, loop: Loop, sums: SufficientStats, targets: Targets, made: Array, wanted: Array, fuel: Array
    ) -> tuple[SufficientStats, Array, Array]:
        """Raise the count of pulls from `made` towards `wanted`. Returns the sums, that count, and the fuel left.

        Each active arm must be as far into its stride as one that has had `made` pulls.
        """

        def piece(carry: tuple[SufficientStats, Array], fuel: Array) -> tuple[tuple[SufficientStats, Array], Array]:
            sums, made = carry
            sums, length, cost = self.add_piece(loop, sums, targets, made, wanted - made, fuel)
            return (sums, made + length), fuel - cost

        (sums, made), fuel = while_fuelled(lambda carry: carry[1] < wanted, piece, (sums, made), fuel)
        return sums, made, fuel

    def add_one_piece(
        self, loop: Loop, sums: SufficientStats, targets: Targets, made: Array, wanted: Array, fuel: Array
    ) -> tuple[SufficientStats, Array, Array]:
        """`add` with no loop, for a GPU, which would wait for the host on each pass. The caller must come again."""
        left = jnp.where(fuel > 0, wanted - made, 0)
        targets = targets._replace(is_active=(left > 0) & targets.is_active)
        sums, length, cost = self.add_piece(loop, sums, targets, made, left, fuel)
        return sums, made + jnp.minimum(length, left), fuel - cost

    def add_piece(
        self, loop: Loop, sums: SufficientStats, targets: Targets, made: Array, left: Array, fuel: Array
    ) -> tuple[SufficientStats, Array, Array | float]:
        """The sums after at most `left` more pulls, how many those were, and their cost.

        The ways that draw a sum at once, apart from `BinomialSums`, also take a `left` [T] for each trial.
        """
        raise NotImplementedError


def table_rows(laws: Laws) -> int:
    """K for a problem, and M × K for a proposal mixture."""
    return max(len(laws.reward.mean), len(laws.cost.mean))
