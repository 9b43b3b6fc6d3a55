"""Asking an index about one arm at a time, and checking that this changes nothing."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandit.mechanisms.index import IndexMechanism, checked_index
from jaxbandit.scan.environment import Environment, SufficientStats


class Indices:
    def __init__(self, rule: IndexMechanism, environment: Environment) -> None:
        self.rule, self.environment = rule, environment

    def together(self, sums: SufficientStats, t: Array | None = None) -> Array:
        """[K, T], as the loop's step sees them."""
        return checked_index(self.rule, self.environment.stats(sums, t))

    def alone(self, own: SufficientStats, t: Array | None = None) -> Array:
        """The index of one arm [T], or of each arm [K, T], from its own sums alone."""
        if own.pulls.shape[:-1] == (1,):
            return self.together(own, t)
        if own.pulls.ndim > 1:
            return jax.vmap(self.alone, (0, None))(own, t)
        return self.together(jax.tree.map(lambda leaf: leaf[None], own), t)[0]

    def are_local(self, sums: SufficientStats, t: Array | None = None) -> Array:
        """[K, T]: false where an index is NaN, or changes when the other arms are hidden from it."""
        return jnp.isclose(self.together(sums, t), self.alone(sums, t), rtol=1e-4, atol=1e-6)
