"""What is kept of a job's trials: whole numbers that add, so that the order and size of chunks change nothing."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxbandit.runtime.ledger import Tally


def basics(runs: Any) -> Tally:
    return {
        "trials": np.full(runs.choice.shape[:2], runs.choice.shape[2]),
        "choices": _count(runs.choice, runs.pulls.shape[2]) if runs.several is None else runs.several.sum(-1),
        "pulls": runs.pulls.sum(-1, dtype=np.int64).astype(object),  # Trials × rounds can pass 2^63.
    }


def binades(values: np.ndarray) -> NDArray[np.uint64]:
    """The exact sum along the last axis of values ≥ 0, rounded to float32: for each exponent, the mantissas' sum."""
    raw = values.astype(np.float32).view(np.int32)
    return _count(raw >> 23 & 255, 256, raw & 0x7FFFFF | 0x800000).astype(np.uint64)


def total(sums: NDArray[np.uint64]) -> Fraction:
    """The number that one row of `binades` stands for. Exponent 0 holds the zeros."""
    return Fraction(
        sum(int(sums[exponent]) << exponent for exponent in np.flatnonzero(sums).tolist() if exponent), 2**150
    )


def ceiling(sums: NDArray[np.uint64]) -> float:
    """A bound on the values in one row of `binades`, at most twice the largest."""
    exponent = int(np.flatnonzero(sums).max(initial=0))
    return 2.0 ** (exponent - 126) if exponent else 0.0


def moments(values: np.ndarray) -> NDArray[np.uint64]:
    """[..., 3, 256]: `binades` of the values, and of the two halves of their squares, so that those are exact too."""
    values = values.astype(np.float32).astype(np.float64)
    squares = values**2
    upper = (squares.view(np.int64) >> 29 << 29).view(np.float64)
    return binades(np.stack([values, upper, squares - upper], -2))


def variance(trials: int, positive: NDArray[np.uint64], negative: NDArray[np.uint64] | None = None) -> float:
    """The sample variance, from one row of `moments`; for signed values, from those of their two parts."""
    first, *squares = map(total, positive)
    if negative is not None:
        first, squares = first - total(negative[0]), [*squares, *map(total, negative[1:])]
    return max(0.0, float((sum(squares) - first**2 / trials) / (trials - 1))) if trials > 1 else math.nan


def _count(bins: np.ndarray, size: int, weights: np.ndarray | None = None) -> np.ndarray:
    """`np.bincount` along the last axis."""
    rows = np.arange(math.prod(bins.shape[:-1])).reshape(*bins.shape[:-1], 1)
    counts = np.bincount((rows * size + bins).ravel(), None if weights is None else weights.ravel(), rows.size * size)
    return counts.reshape(*bins.shape[:-1], size)
