"""Beta posteriors for the reward and the cost of every arm, drawn by rejection without holding up a tile.

A loop over rejected draws would make all the trials of a tile try again. Instead a spare stands in for a rejected
draw. A trial that has no spare for it fails the attempt, and keeps that attempt's other draws as its spares.
"""

from collections.abc import Callable
from functools import reduce
from operator import and_
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.kernels import choose
from jaxbandit.kernels.beta_draws import try_beta
from jaxbandit.kernels.bits import Bits
from jaxbandit.kernels.lanes import Tree, materialize, materialize_pair, tree_where

RETRY = -2
"""In place of an arm: this attempt's draws were rejected."""

_FORKS_OF_AN_ATTEMPT = 3
# Under a tenth of the draws are rejected, so no trial of a sound mechanism comes near this many attempts.
_MOST_ATTEMPTS = 64


class Posteriors(NamedTuple):
    """Beta(1 + ones, 1 + zeros). The first axis has the reward's, then the cost's."""

    ones: Array  # [2, K, T]
    zeros: Array  # [2, K, T]
    spares: Array  # [2, K, T]: an unused draw from each posterior, or 0
    attempt: Array  # [T]: how many have failed in this round

    @staticmethod
    def uniform(arms: int, shape: tuple[int, ...]) -> "Posteriors":
        counts = jnp.zeros((2, arms, *shape), jnp.int32)
        return Posteriors(counts, counts, counts.astype(jnp.float32), jnp.zeros(shape, jnp.int32))

    def update(self, arm: Array, outcomes: list[Array]) -> "Posteriors":
        """After `arm` gave these two Bernoulli outcomes. Its spares came from the old posteriors, so they go."""
        one = materialize(jnp.stack(outcomes).astype(jnp.int32))[:, None]
        pulled = choose.arm_numbers(self.ones[0]) == arm
        return Posteriors(
            self.ones + pulled * one, self.zeros + pulled * (1 - one), self.spares * ~pulled, self.attempt
        )

    def best_draw(self, score: Callable[[Array], Array], sides: slice, bits: Bits) -> tuple["Posteriors", Array]:
        """One attempt at the arm with the highest `score` of draws [sides, K, T]. It gives RETRY if it fails."""
        first_fork = _FORKS_OF_AN_ATTEMPT * self.attempt
        fresh, spares = self._try_draws(sides, bits, first_fork), self.spares[sides]
        draws = jnp.where(fresh > 0, fresh, spares)
        is_drawn = reduce(and_, draws > 0, jnp.array(True))
        arm = choose.best(jnp.where(is_drawn, score(draws), jnp.nan), bits.fork(first_fork))
        failed = arm == choose.NO_ARM
        spares = self.spares.at[sides].set(jnp.where(failed, draws, jnp.where(fresh > 0, spares, 0)))
        return self._replace(spares=spares, attempt=(self.attempt + 1) * failed), jnp.where(failed, RETRY, arm)

    def _try_draws(self, sides: slice, bits: Bits, first_fork: Array) -> Array:
        """[sides, K, T]: a draw from each posterior, or 0 where it was rejected."""
        arms, side = choose.arm_numbers(self.ones[0]), choose.arm_numbers(self.ones)[sides]
        normal = materialize_pair(*bits.fork(first_fork + 1 + side).words(arms))
        uniform = materialize_pair(*bits.fork(first_fork + 3).words(arms))
        a, b = (1 + count[sides].astype(jnp.float32) for count in (self.ones, self.zeros))
        return materialize(try_beta(a, b, normal[..., 0], normal[..., 1], jnp.moveaxis(uniform, -1, 0)[sides]))


def until_accepted(attempt: Callable[[Tree], tuple[Tree, Array]], state: Tree, bits: Bits) -> tuple[Tree, Array]:
    """Repeat the attempt in each trial until it gives an arm."""

    def is_needed(carry: tuple[Array, tuple[Tree, Array]]) -> Array:
        attempts, (_, arm) = carry
        return (attempts < _MOST_ATTEMPTS) & (arm == RETRY).any()

    def again(carry: tuple[Array, tuple[Tree, Array]]) -> tuple[Array, tuple[Tree, Array]]:
        attempts, (state, arm) = carry
        return attempts + 1, tree_where(arm == RETRY, attempt(state), (state, arm))

    return lax.while_loop(is_needed, again, (jnp.int32(0), (state, jnp.full(bits.shape, RETRY, jnp.int32))))[1]
