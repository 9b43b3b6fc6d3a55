"""The laws of a reward or a cost. Each object describes all the arms at once, in the user's own units."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxbandit.checks import MAX_ARMS, look_up

Floats = NDArray[np.float64]

# Up to this value, a sum over the longest trial fits in float32 with room to spare.
LARGEST = 1e15
MAX_VALUES = 2**16


def numbers(name: str, given: ArrayLike, low: float, high: float, axes: tuple[str, ...] = ("arm",)) -> Floats:
    """A float64 copy of `given`, with every entry from `low` to `high`."""
    wanted = f"{name} must be a list with one number for each {' and '.join(axes)}"
    try:
        array = np.array(given, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{wanted}: {error}") from None
    if array.ndim != len(axes) or array.size == 0:
        raise ValueError(f"{wanted}, but its shape is {array.shape}")
    if axes[0] == "arm" and len(array) > MAX_ARMS:
        raise ValueError(f"{name} has {len(array):,} arms; the limit is {MAX_ARMS:,}")
    for place in np.argwhere(~((array >= low) & (array <= high)))[:1]:
        where = ", ".join(f"{axis} {i}" for axis, i in zip(axes, place, strict=True))
        raise ValueError(f"{name} must be from {low:g} to {high:g}, but it is {array[tuple(place)]} for {where}")
    return array


class Law:
    """`mean` has one entry an arm. The mechanisms see values divided by `scale`, so that none exceeds 1."""

    mean: Floats
    scale: float = 1.0

    def __init__(self, **fields: Any) -> None:
        vars(self).update(fields)
        for value in fields.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    def __setattr__(self, name: str, value: Any) -> None:
        # Sampling tables are cached by law, and would go stale.
        raise AttributeError(f"a law cannot be changed; make a new {type(self).__name__}")

    def _show(self, *arrays: Floats) -> str:
        shown = (np.array2string(array, separator=", ", threshold=20, max_line_width=10**6) for array in arrays)
        return f"{type(self).__name__}({', '.join(shown)})".replace("\n", "")


class Bernoulli(Law):
    """Arm i gives 1 with probability `p[i]`, and otherwise 0.

    >>> Bernoulli([0.5, 0.7]).mean
    array([0.5, 0.7])
    """

    def __init__(self, p: ArrayLike) -> None:
        super().__init__(mean=numbers("a Bernoulli probability", p, 0, 1))

    def __repr__(self) -> str:
        return self._show(self.mean)


class Beta(Law):
    """Arm i draws from Beta(`a[i]`, `b[i]`).

    >>> Beta([2, 3], [2, 2]).mean
    array([0.5, 0.6])
    """

    a: Floats
    b: Floats

    def __init__(self, a: ArrayLike, b: ArrayLike) -> None:
        a, b = numbers("Beta's a", a, 1e-6, 1e9), numbers("Beta's b", b, 1e-6, 1e9)
        if len(a) != len(b):
            raise ValueError(f"Beta has {len(a)} values of a but {len(b)} of b; give one of each for every arm")
        super().__init__(a=a, b=b, mean=a / (a + b))

    def __repr__(self) -> str:
        return self._show(self.a, self.b)


class Constant(Law):
    """Arm i always gives `values[i]`. The mechanisms know this, and put no confidence radius on it.

    >>> Constant([2, 8]).scale
    8.0
    """

    def __init__(self, values: ArrayLike) -> None:
        values = numbers("a Constant value", values, 0, LARGEST)
        super().__init__(mean=values, scale=max(1.0, float(values.max())))

    def __repr__(self) -> str:
        return self._show(self.mean)


class Discrete(Law):
    """Arm i gives `values[j]` with probability `probs[i][j]`.

    >>> Discrete([0, 0.5, 1], [[0.5, 0.5, 0], [0, 0.5, 0.5]]).mean
    array([0.25, 0.75])
    """

    values: Floats
    probs: Floats

    def __init__(self, values: ArrayLike, probs: ArrayLike) -> None:
        values = numbers("Discrete's values", values, 0, LARGEST, ("value",))
        probs = numbers("Discrete's probs", probs, 0, 1, ("arm", "value"))
        if len(values) > MAX_VALUES:
            raise ValueError(f"Discrete has {len(values):,} values; the limit is {MAX_VALUES:,}")
        if probs.shape[1] != len(values):
            raise ValueError(f"Discrete has {len(values)} values but {probs.shape[1]} probabilities for each arm")
        totals = probs.sum(1)
        for arm in np.flatnonzero(abs(totals - 1) > 1e-6)[:1]:
            raise ValueError(f"Discrete's probs must add up to 1, but those of arm {arm} add up to {totals[arm]:.9g}")
        probs = probs / totals[:, None]
        top = float(values[probs.any(0)].max())
        super().__init__(values=values, probs=probs, mean=probs @ values, scale=max(1.0, top))

    def __repr__(self) -> str:
        return self._show(self.values, self.probs)


def _beta_with_means(means: ArrayLike) -> Beta:
    means = numbers("the mean of a Beta arm", means, 1e-6, 1 - 1e-6)
    return Beta(2 * means, 2 * (1 - means))


def with_means(means: ArrayLike, family: str) -> Law:
    """Arms of a named family, given by their means. A Beta arm with mean m is Beta(2m, 2(1 − m))."""
    families: dict[str, Any] = {"bernoulli": Bernoulli, "beta": _beta_with_means, "constant": Constant}
    return look_up("family", family, families)(means)
