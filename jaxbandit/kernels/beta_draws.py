"""Exact Beta draws, as X/(X + Y) for two Gamma draws by the rejection method of Marsaglia and Tsang (2000)."""

import math

import jax.numpy as jnp
from jax import Array

from jaxbandit.kernels.lanes import materialize


def try_beta(a: Array, b: Array, first: Array, second: Array, third: Array) -> Array:
    """One attempt at Beta(`a` ≥ 1, `b` ≥ 1) from three words: the draw, or 0 if it is rejected (under 10% are)."""
    normals = _normals(first, second)
    (x, log_x), (y, log_y) = _propose(a, normals[0]), _propose(b, normals[1])
    # The chance of accepting both is the product of their chances, so one uniform decides.
    return jnp.where(_unit(third) <= jnp.exp(materialize(log_x + log_y)), x / (x + y), 0)


def _propose(shape: Array, normal: Array) -> tuple[Array, Array]:
    """A candidate for Gamma(`shape`), and the log of its chance of acceptance."""
    d = shape - 1 / 3
    w = normal / jnp.sqrt(9 * d)
    # Near w = 0 the terms of the closed form cancel, so its series takes over.
    series = -(w**4) * (1 / 4 - w * (1 / 5 - w * (1 / 6 - w * (1 / 7 - w * (1 / 8 - w / 9)))))
    closed = jnp.log(jnp.maximum(1 + w, 0)) - w * (1 - w * (1 / 2 - w * (1 / 3)))
    return d * (1 + w) ** 3, 3 * d * jnp.where(abs(w) < 0.125, series, closed)


def _normals(first: Array, second: Array) -> tuple[Array, Array]:
    """Box and Muller's pair. XLA does not vectorise `sin` on a CPU, so half the angle goes through its series."""
    radius = materialize(jnp.sqrt(-2 * jnp.log(_unit(first))))
    half = second.astype(jnp.int32).astype(jnp.float32) * (math.pi * 2**-32)
    sin, cos = (_series(half**2, start) for start in (1, 0))
    sin = half * sin
    return materialize((radius * 2 * sin * cos, radius * (cos - sin) * (cos + sin)))


def _series(square: Array, start: int) -> Array:
    """Σ (−x²)^k / (2k + start)!, to float32's precision for |x| ≤ π/2."""
    total = jnp.zeros_like(square)
    for k in reversed(range(7)):
        total = 1 / math.factorial(2 * k + start) - square * total
    return total


def _unit(word: Array) -> Array:
    """Uniform on (0, 1], with 31 bits of resolution near 0."""
    return ((word >> 1).astype(jnp.int32).astype(jnp.float32) + 0.5) * 2**-31
