"""Elementary functions to float32's precision, for the arguments that we need, which is quicker than XLA's own."""

import math

import jax.numpy as jnp
import numpy as np
from jax import Array

_FRACTION_BITS = 23


def polynomial(x: Array, coefficients: list[float]) -> Array:
    """The coefficients run from the lowest power up."""
    first, *rest = coefficients
    return first + x * polynomial(x, rest) if rest else jnp.float32(first)


def sin(x: Array) -> Array:
    """For |x| ≤ π/2. XLA does not vectorise its own on a CPU."""
    return x * polynomial(x * x, [(-1) ** k / math.factorial(2 * k + 1) for k in range(6)])


def log(x: Array) -> Array:
    """For a positive, normal `x`. XLA's own spends half its time on the other cases."""
    exponent = x.view(jnp.int32) - np.float32(0.5**0.5).view(np.int32) >> _FRACTION_BITS
    near_one = (x.view(jnp.int32) - (exponent << _FRACTION_BITS)).view(jnp.float32)
    return _log_from(exponent, (near_one - 1) / (near_one + 1), terms=4)


def log_from_0_up(x: Array) -> Array:
    """`log`, which also takes 0 and ∞, and passes a NaN on.

    >>> log_from_0_up(jnp.array([0, 1, jnp.inf, jnp.nan])).tolist()
    [-inf, 0.0, inf, nan]
    """
    return jnp.where((x > 0) & (x < jnp.inf), log(x), jnp.where(x == 0, -jnp.inf, x))


def log_of_growth(start: Array, rise: Array) -> Array:
    """ln(1 + rise/start), for a positive, normal `start` and a `rise` of at least 0, with one division."""
    end = start + rise
    exponent = end.view(jnp.int32) - start.view(jnp.int32) + (1 << _FRACTION_BITS - 1) >> _FRACTION_BITS
    near_end = (start.view(jnp.int32) + (exponent << _FRACTION_BITS)).view(jnp.float32)
    return _log_from(exponent, (start - near_end + rise) / (end + near_end), terms=5)


def _log_from(exponent: Array, s: Array, terms: int) -> Array:
    """The logarithm of 2^exponent·(1 + s)/(1 − s), for a small s."""
    return exponent.astype(jnp.float32) * math.log(2) + s * polynomial(s * s, [2 / (2 * k + 1) for k in range(terms)])
