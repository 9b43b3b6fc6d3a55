"""What is kept of a job's trials: whole numbers that add, so that the order and size of chunks change nothing."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Tally(NamedTuple):
    """Every array starts [V, H]."""

    choices: NDArray[np.int64]  # [V, H, K]
    pulls: NDArray[np.object_]  # [V, H, K], Python ints: trials × rounds can pass 2^63
    spend: NDArray[np.uint64]  # [V, H, 256]: see `binades`

    @staticmethod
    def of(runs: Any) -> "Tally":
        """From `Runs` of NumPy arrays [V, H, ..., trials]."""
        return Tally(
            _count(runs.choice, runs.pulls.shape[2]),
            runs.pulls.sum(-1, dtype=np.int64).astype(object),
            binades(runs.cost_sum.sum(2, dtype=np.float64)),
        )

    def plus(self, other: "Tally") -> "Tally":
        return Tally(*map(np.add, self, other))


def binades(values: np.ndarray) -> NDArray[np.uint64]:
    """The exact sum along the last axis of values ≥ 0, rounded to float32: for each exponent, the mantissas' sum."""
    raw = values.astype(np.float32).view(np.int32)
    return _count(raw >> 23 & 255, 256, raw & 0x7FFFFF | 0x800000).astype(np.uint64)


def total(sums: NDArray[np.uint64]) -> float:
    """The number that one row of `binades` stands for. Exponent 0 holds the zeros."""
    return math.fsum(np.ldexp(sums[1:].astype(np.float64), np.arange(1, 256) - 150))


def _count(bins: np.ndarray, size: int, weights: np.ndarray | None = None) -> np.ndarray:
    """`np.bincount` along the last axis."""
    rows = np.arange(math.prod(bins.shape[:-1])).reshape(*bins.shape[:-1], 1)
    counts = np.bincount((rows * size + bins).ravel(), None if weights is None else weights.ravel(), rows.size * size)
    return counts.reshape(*bins.shape[:-1], size)
