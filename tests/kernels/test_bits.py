import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.extend.random import threefry_2x32

from jaxbandit.kernels.bits import Bits, randint, threefry


def test_threefry_is_jaxs_own():
    rng = np.random.default_rng(0)
    for key in rng.integers(0, 2**32, (5, 2), np.uint32):
        counters = rng.integers(0, 2**32, (2, 100), np.uint32)
        expected = threefry_2x32(jnp.asarray(key), jnp.asarray(counters.ravel())).reshape(2, -1)
        np.testing.assert_array_equal(threefry(*jnp.asarray(key), *jnp.asarray(counters)), expected)


def test_no_two_coordinates_share_a_draw():
    ranges = [0, 1, 2**32 - 1], [0, 1, 232], [0, 1, 2**32 - 1], [0, 1, 10**9], [0, 1, 256, 1023], [0, 1, 9999]
    *place, arm = (jnp.asarray(axis.ravel().astype(np.uint32)) for axis in np.meshgrid(*ranges))
    words = np.stack(jax.jit(Bits.words)(Bits(*place), arm), 1)
    assert len(np.unique(words, axis=0)) == len(words)


def test_below_is_the_top_half_of_the_product():
    words = np.r_[0, 2**32 - 1, np.random.default_rng(0).integers(0, 2**32, 1000)].astype(np.uint64)
    for count in (1, 3, 10_000):
        np.testing.assert_array_equal(randint(jnp.asarray(words.astype(np.uint32)), count), words * count >> 32)


def test_every_path_of_forks_has_numbers_of_its_own():
    root = Bits(jnp.uint32(0), jnp.zeros(4, jnp.uint32), jnp.arange(4, dtype=jnp.uint32))
    paths = [path for depth in range(4) for path in itertools.product([1, 2, 3], repeat=depth)]
    words = np.array([functools.reduce(Bits.fork, path, root).words()[0] for path in paths])
    assert len(np.unique(words)) == words.size
    with pytest.raises(ValueError, match="from 1 to 250"):
        root.fork(251)
