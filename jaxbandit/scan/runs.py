"""What a run returns."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array


class Runs(NamedTuple):
    """The end of each trial. Sums are in the user's units."""

    choice: Array
    """[trials]: the arm that the mechanism named; of several, the one with the best ratio."""
    ok: Array
    """[trials]: false if the trial met a NaN index or the limit on rounds, so that its figures mean nothing."""
    pulls: Array
    """[trials, arms]"""
    reward_sum: Array
    """[trials, arms]"""
    cost_sum: Array
    """[trials, arms]"""
    several: Array | None = None
    """`chosen`, if more than one arm was to be named."""

    @property
    def chosen(self) -> Array:
        """[trials, arms]: true for each arm that the mechanism named."""
        return self.choice[..., None] == jnp.arange(self.pulls.shape[-1]) if self.several is None else self.several
