"""Random numbers for the Numba baselines. The generator is inlined and its state stays in a register, which is more
than twice as fast as `np.random`. So each function returns the next state, and then its draw."""

import math

import numba
import numpy as np

u64 = np.uint64
inlined = numba.njit(inline="always", fastmath=True, error_model="numpy")

# Marsaglia and Tsang's ziggurat: 256 layers of this area under exp(−x²/2), with the tail in the first.
_TAIL, _AREA = 3.6541528853610088, 0.00492867323399


def _layer_widths():
    widths = [_AREA * math.exp(_TAIL**2 / 2), _TAIL]
    while len(widths) < 256:
        widths.append(math.sqrt(-2 * math.log(_AREA / widths[-1] + math.exp(-(widths[-1] ** 2) / 2))))
    return np.array([*widths, 0])


_WIDTHS = _layer_widths()
_HEIGHTS = np.exp(-(_WIDTHS**2) / 2)


@inlined
def word(state):
    """SplitMix64."""
    state += u64(0x9E3779B97F4A7C15)
    bits = (state ^ state >> u64(30)) * u64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> u64(27)) * u64(0x94D049BB133111EB)
    return state, bits ^ bits >> u64(31)


@inlined
def below(state, count):
    state, bits = word(state)
    return state, (bits >> u64(32)) * u64(count) >> u64(32)


@inlined
def uniform(state):
    """On (0, 1]."""
    state, bits = word(state)
    return state, (np.int64(bits >> u64(11)) + 1) * 2.0**-53


@numba.njit(fastmath=True, error_model="numpy")
def normal(state):
    while True:
        state, bits = word(state)
        layer = bits & u64(255)
        x = (np.int64(bits) >> 11) * 2.0**-52 * _WIDTHS[layer]
        if abs(x) < _WIDTHS[layer + u64(1)]:
            return state, x
        while layer == 0:
            state, first = uniform(state)
            state, second = uniform(state)
            beyond = -math.log(first) / _TAIL
            if beyond * beyond < -2 * math.log(second):
                return state, math.copysign(_TAIL + beyond, x)
        state, share = uniform(state)
        if _HEIGHTS[layer] + share * (_HEIGHTS[layer + u64(1)] - _HEIGHTS[layer]) < math.exp(-x * x / 2):
            return state, x


@numba.njit(fastmath=True, error_model="numpy")
def gamma(state, shape):
    """Marsaglia and Tsang's method, with its squeeze."""
    d = shape - 1 / 3
    step = 1 / math.sqrt(9 * d)
    while True:
        state, x = normal(state)
        state, u = uniform(state)
        cube = (1 + step * x) ** 3
        if cube > 0 and (u < 1 - 0.0331 * x**4 or math.log(u) < x * x / 2 + d * (1 - cube + math.log(cube))):
            return state, d * cube
