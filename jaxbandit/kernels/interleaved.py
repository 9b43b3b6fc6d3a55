"""Each arm's values side by side in memory, for a driver that reads and writes one arm at a time.

One look-up then moves them all, and touches one cache line.
"""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import PyTreeDef

from jaxbandit.kernels.lanes import gather, materialize, place_of, scatter
from jaxbandit.pytree import PyTree, pytree, static


@pytree
class Interleaved:
    words: Array  # int32 [K * T, leaves]
    structure: PyTreeDef = static()
    dtypes: tuple[np.dtype, ...] = static()

    @staticmethod
    def of(tree: PyTree) -> "Interleaved":
        """From leaves [K, T] of 32-bit types."""
        leaves, structure = jax.tree.flatten(tree)
        return Interleaved(_joined(leaves).reshape(-1, len(leaves)), structure, tuple(leaf.dtype for leaf in leaves))

    def tree(self, shape: tuple[int, ...]) -> PyTree:
        return self._split(self.words.reshape(*shape, -1))

    def take(self, arm: Array) -> PyTree:
        return self._split(materialize(gather(self.words, place_of(arm))))

    def put(self, arm: Array, entries: PyTree) -> "Interleaved":
        return replace(self, words=scatter(self.words, place_of(arm), materialize(_joined(jax.tree.leaves(entries)))))

    def _split(self, words: Array) -> PyTree:
        return self.structure.unflatten(words[..., j].view(dtype) for j, dtype in enumerate(self.dtypes))


def _joined(leaves: list[Array]) -> Array:
    return jnp.stack([leaf.view(jnp.int32) for leaf in leaves], -1)
