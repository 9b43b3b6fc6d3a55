"""The laws of a reward or a cost. Each object describes all the arms at once, in the user's own units."""

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxbandit.checks import MAX_ARMS, look_up, positive

Floats = NDArray[np.float64]

# Up to this value, a sum over the longest trial fits in float32 with room to spare.
LARGEST = 1e15
MAX_VALUES = 2**16
# A Discrete law of this many arms times values takes about 3 GB while its sampling table is built.
MAX_PROBS = 10**8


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
    """The mechanisms see values divided by `scale`, so that none exceeds 1 and the units change no decision.

    By default that is the largest value that any arm can give. A user who knows a higher bound may state it.
    """

    mean: Floats  # [K]
    variance: Floats  # [K]
    largest: Floats  # [K]: the most that one pull can give
    scale: float
    is_random = True

    @property
    def is_binary(self) -> bool:
        """Whether every value that a mechanism sees is 0 or 1."""
        return isinstance(self, Bernoulli) and self.scale == 1

    def sampler(self, *paired: "Law") -> Any:
        from jaxbandit.problems.laws.samplers import sampler_for

        return sampler_for(self, *paired)

    def __init__(self, scale: float | None, **arrays: np.ndarray | None) -> None:
        vars(self).update(arrays)
        vars(self)["scale"] = self._checked_scale(scale)
        for array in arrays.values():
            if array is not None:
                array.flags.writeable = False

    def with_scale(self, scale: float | None) -> Self:
        """The same law with another stated bound, or for None with its own largest value."""
        law = copy.copy(self)
        vars(law)["scale"] = self._checked_scale(scale)
        return law

    def _checked_scale(self, scale: float | None) -> float:
        top = float(self.largest.max())
        if scale is None:
            return top or 1.0
        if not top * (1 - 1e-12) <= (bound := positive("scale", scale)) <= LARGEST:
            raise ValueError(
                f"scale is a bound on the values, so it must be from {top:g} to {LARGEST:g}, not {bound:g}"
            )
        return max(bound, top)

    def __setattr__(self, name: str, value: Any) -> None:
        # Sampling tables are cached by law, and would go stale.
        raise AttributeError(f"a law cannot be changed; make a new {type(self).__name__}")

    def _show(self, *arrays: np.ndarray) -> str:
        shown = (np.array2string(array, separator=", ", threshold=20, max_line_width=10**6) for array in arrays)
        stated = [f"scale={self.scale:g}"] if self.scale != self._checked_scale(None) else []
        return f"{type(self).__name__}({', '.join([*shown, *stated])})".replace("\n", "")


class Bernoulli(Law):
    """Arm i gives 1 with probability `p[i]`, and otherwise 0.

    >>> Bernoulli([0.5, 0.7]).mean
    array([0.5, 0.7])
    """

    def __init__(self, p: ArrayLike, *, scale: float | None = None) -> None:
        p = numbers("a Bernoulli probability", p, 0, 1)
        super().__init__(scale, mean=p, variance=p * (1 - p), largest=np.ceil(p))

    def __repr__(self) -> str:
        return self._show(self.mean)


class Beta(Law):
    """Arm i draws from Beta(`a[i]`, `b[i]`).

    >>> Beta([2, 3], [2, 2]).mean
    array([0.5, 0.6])
    """

    a: Floats
    b: Floats

    def __init__(self, a: ArrayLike, b: ArrayLike, *, scale: float | None = None) -> None:
        a, b = numbers("Beta's a", a, 1e-6, 1e9), numbers("Beta's b", b, 1e-6, 1e9)
        if len(a) != len(b):
            raise ValueError(f"Beta has {len(a)} values of a but {len(b)} of b; give one of each for every arm")
        variance = a * b / ((a + b) ** 2 * (a + b + 1))
        super().__init__(scale, a=a, b=b, mean=a / (a + b), variance=variance, largest=np.ones(len(a)))

    def __repr__(self) -> str:
        return self._show(self.a, self.b)


class Constant(Law):
    """Arm i always gives `values[i]`. RCB puts no confidence radius on it, and Thompson sampling no posterior.

    >>> Constant([2, 8]).scale
    8.0
    """

    is_random = False

    def __init__(self, values: ArrayLike, *, scale: float | None = None) -> None:
        values = numbers("a Constant value", values, 0, LARGEST)
        super().__init__(scale, mean=values, variance=np.zeros(len(values)), largest=values)

    def __repr__(self) -> str:
        return self._show(self.mean)


class Discrete(Law):
    """Arm i gives `values[j]` with probability `probs[i][j]`.

    >>> Discrete([0, 0.5, 1], [[0.5, 0.5, 0], [0, 0.5, 0.5]]).mean
    array([0.25, 0.75])
    """

    values: Floats
    probs: Floats

    def __init__(self, values: ArrayLike, probs: ArrayLike, *, scale: float | None = None) -> None:
        values = numbers("Discrete's values", values, 0, LARGEST, ("value",))
        probs = numbers("Discrete's probs", probs, 0, 1, ("arm", "value"))
        if len(values) > MAX_VALUES:
            raise ValueError(f"Discrete has {len(values):,} values; the limit is {MAX_VALUES:,}")
        if probs.shape[1] != len(values):
            raise ValueError(f"Discrete has {len(values)} values but {probs.shape[1]} probabilities for each arm")
        if probs.size > MAX_PROBS:
            raise ValueError(f"Discrete has {probs.size:,} probabilities over all its arms; the limit is {MAX_PROBS:,}")
        totals = probs.sum(1)
        for arm in np.flatnonzero(abs(totals - 1) > 1e-6)[:1]:
            raise ValueError(f"Discrete's probs must add up to 1, but those of arm {arm} add up to {totals[arm]:.9g}")
        probs /= totals[:, None]
        mean = probs @ values
        variance = np.maximum(probs @ values**2 - mean**2, 0)
        largest = np.broadcast_to(values, probs.shape).max(1, where=probs > 0, initial=0)
        super().__init__(scale, values=values, probs=probs, mean=mean, variance=variance, largest=largest)

    def __repr__(self) -> str:
        return self._show(self.values, self.probs)


def _beta_with_means(means: ArrayLike) -> Beta:
    means = numbers("the mean of a Beta arm", means, 1e-6, 1 - 1e-6)
    return Beta(2 * means, 2 * (1 - means))


def with_means(means: ArrayLike, family: str) -> Law:
    """Arms of a named family, given by their means. A Beta arm with mean m is Beta(2m, 2(1 − m))."""
    families: dict[str, Any] = {"bernoulli": Bernoulli, "beta": _beta_with_means, "constant": Constant}
    return look_up("family", family, families)(means)
