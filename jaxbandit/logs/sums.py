"""Comparing a row with the sum of the rows that it could be the total of."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jaxbandit.logs.table import Column, Ints, Mask
from jaxbandit.problems.laws import Floats

# Each figure that is not whole may have been rounded by this much, and a sum by this share at most.
_HALF_A_CENT, _MOST_ROUNDING = 0.005, 0.002


class Comparison(NamedTuple):
    """Each array has an entry for each row that was compared."""

    adds_up: Mask
    covers: Mask  # whether it is at least a sum, as the total of an account is when some campaigns are hidden
    evidence: Ints  # how many additions had to come out right, for it to add up


@dataclass(frozen=True)
class Sums:
    amounts: Floats  # [columns, rows], with 0 for a cell that is not a number
    keys: list[Column]  # the other columns

    def compare(self, rows: Ints, parts: Mask, with_runs: bool = True) -> Comparison:
        """`parts` marks the ordinary rows."""
        own, amounts = self.amounts[:, rows], self.amounts[:, parts]
        is_rounded = (amounts % 1).any(1, keepdims=True)
        adds_up, covers, evidence = np.zeros(len(rows), bool), np.zeros(len(rows), bool), np.zeros(len(rows), int)
        for own_group, group in self._groupings(rows, parts, with_runs):
            size = max(own_group.max(), group.max(initial=0)) + 1
            count = np.bincount(group, minlength=size)[own_group]
            sums, terms = (
                np.array([np.bincount(group, one, size)[own_group] for one in each]).reshape(own.shape)
                for each in (amounts, amounts > 0)
            )
            slack = is_rounded * np.minimum(_HALF_A_CENT * (count + 1), _MOST_ROUNDING * sums) + 1e-9 * sums
            equal = (abs(own - sums) <= slack).all(0) & (count > 0) & bool(len(own))
            adds_up |= equal
            covers |= (own >= sums - slack).all(0) & (count > 1)
            evidence = np.maximum(evidence, equal * np.maximum(terms - 1, 0).sum(0).astype(int))
        return Comparison(adds_up, covers, evidence)

    def _groupings(self, rows: Ints, parts: Mask, with_runs: bool) -> Iterator[tuple[Ints, Ints]]:
        """Ways to say which group each of the `rows` totals, and which group each part is in."""
        yield np.zeros(len(rows), int), np.zeros(parts.sum(), int)
        # A total for each day, or for each device.
        for key in self.keys:
            yield key.codes[rows], key.codes[parts]
        if with_runs:
            # A subtotal under its rows, or over them.
            passed = np.searchsorted(rows, np.flatnonzero(parts))
            yield np.arange(len(rows)), passed
            yield np.arange(len(rows)) + 1, passed
