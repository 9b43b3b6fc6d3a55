"""What a run returns."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray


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
    top_mask: Array | None = None
    """`chosen`, if more than one arm was to be named."""

    @staticmethod
    def zeros(horizons: int, arms: int, tile: tuple[int, ...], top: int) -> "Runs":
        """Room for a tile's runs at each horizon, with the arm axis before the trials."""
        by_trial, by_arm = jnp.zeros((horizons, *tile), jnp.int32), jnp.zeros((horizons, arms, *tile), jnp.int32)
        sums, top_mask = by_arm.astype(jnp.float32), by_arm.astype(bool) if top > 1 else None
        return Runs(by_trial, by_trial.astype(bool), by_arm, sums, sums, top_mask)

    @property
    def chosen(self) -> Array:
        """[trials, arms]: true for each arm that the mechanism named."""
        return self.choice[..., None] == jnp.arange(self.pulls.shape[-1]) if self.top_mask is None else self.top_mask


class HostRuns(NamedTuple):
    """The end of a chunk's trials: the fields of `Runs` as NumPy arrays, with the trials last."""

    choice: NDArray[np.int32]  # [V, H, trials]
    ok: NDArray[np.bool_]  # [V, H, trials]
    pulls: NDArray[np.int32]  # [V, H, K, trials]
    reward_sum: NDArray[np.float32]  # [V, H, K, trials], in the user's units
    cost_sum: NDArray[np.float32]  # [V, H, K, trials], in the user's units
    top_mask: NDArray[np.bool_] | None  # [V, H, K, trials]: the arms named, if more than one was to be
