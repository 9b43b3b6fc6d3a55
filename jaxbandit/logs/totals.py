"""Finding rows of totals, by their labels and by their figures.

Neither is proof alone. Total is also a firm's name, and one of three small rows is easily the sum of the other two. So
a row is left out when several signs agree, and is doubtful when there is just one.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from jaxbandit.logs.amounts import MISSING, Kind, kind_of
from jaxbandit.logs.labels import Label, labels_in, mentions_total, stems_in
from jaxbandit.logs.sums import Sums
from jaxbandit.logs.table import Column, Ints, Mask, Table

# So many additions that come out right are no coincidence: in the last row, and in any row.
_ENOUGH, _PLENTY = 3, 7
# One sum up to this, such as 1 + 2 = 3, is too common even to doubt.
_SMALL = 5
# An arm called Total with more rows than this, and no other sign of being totals, is taken for an arm.
_FEW_ROWS = 3


@dataclass
class Totals:
    """After `find`, `sure` and `doubtful` mark rows of the table."""

    table: Table
    arms: list[Column]
    sums: Sums

    def find(self, remarks: Mask) -> "Totals":
        self.sure, self.doubtful = np.zeros((2, len(self.table)), bool)
        self.ordinary, labelled = ~remarks, []
        for column in self.table.columns:
            labels = labels_in(column)
            has_label = np.isin(column.codes, list(labels))
            # A column that says Total in every row describes the report, and tells no row from another.
            if not (has_label | remarks).all():
                self.ordinary &= ~has_label
                labelled += [(column, code, label) for code, label in labels.items()]
        # A grand total adds up only once the subtotals are out of the way.
        while any(self._judge_figures(*family) for family in self._families()):
            pass
        for column, code, label in labelled:
            if (rows := np.flatnonzero((column.codes == code) & ~remarks)).size:
                self._judge_label(column, rows, label)
        self.doubtful &= ~self.sure
        return self

    def _judge_label(self, column: Column, rows: Ints, label: Label) -> None:
        """`rows` all have the same label in this column."""
        adds_up, covers, evidence = self.sums.compare(rows, self.ordinary)
        at_edge, is_hollow = self._at_edge(rows), self._is_hollow(rows)
        if label is Label.CLEAR:
            is_sure = bool((adds_up | covers | at_edge | is_hollow).all())
            is_doubtful = True
        else:
            # One row that equals one other proves nothing.
            signs = np.sum([adds_up * (1 + bool(evidence.any())), covers, at_edge, is_hollow], 0)
            is_sure = bool((signs >= 2).all())
            is_lone_arm = len(rows) <= _FEW_ROWS and any(column is arm for arm in self.arms)
            is_doubtful = is_lone_arm or bool(covers.mean() > 0.9 or (evidence > 0).mean() > 0.5)
        (self.sure if is_sure else self.doubtful)[rows] |= is_sure or is_doubtful

    def _families(self) -> Iterator[tuple[Column | None, Ints, bool]]:
        """Sets of rows that are large enough to be totals, and share a cell or its stem. The flag says whether that
        is how totals look in any language: blank, with a colon, or another cell with a word added."""
        amounts, ordinary = self.sums.amounts, self.ordinary
        count, whole = ordinary.sum(), amounts.sum(1, keepdims=True, where=ordinary)
        if count < 3 or not whole.any():
            return
        for column in self.sums.keys:
            family, stems = pd.factorize(stems_in(column))
            sums = [np.bincount(column.codes, one * ordinary, len(family)) for one in (*amounts, 1)]
            *sums, sizes = (np.bincount(family, one) for one in sums)
            # Totals are a third of the whole or more, even with subtotals or a second row of totals beside them.
            for number in np.flatnonzero((np.array(sums) >= 0.33 * whole).all(0) & (sizes <= count / 2)):
                members, stem = np.flatnonzero((family == number)[column.codes] & ordinary), stems[number]
                is_marked = stem not in column.distinct or str(stem).strip().casefold() in MISSING - {"na", "none"}
                if is_marked or kind_of(stem) == Kind.TEXT or any(column is arm for arm in self.arms):
                    yield column, members, is_marked
        # Totals may have no label at all, in a table with a column for each arm or beside rows with no arm.
        for row in np.flatnonzero(ordinary)[[0, -1]]:
            if all(arm.missing[row] for arm in self.arms):
                yield None, np.array([row]), bool(self.arms)

    def _judge_figures(self, column: Column | None, rows: Ints, is_marked: bool) -> bool:
        """Returns whether the rows are surely totals."""
        amounts, parts = self.sums.amounts, self.ordinary.copy()
        parts[rows] = False
        if len(rows) == 1:  # The same total may stand twice, under two labels.
            parts &= (amounts != amounts[:, rows]).any(0)
        adds_up, _, evidence = self.sums.compare(rows, parts, with_runs=len(rows) > 1)
        has_label = column is not None and not column.missing[rows[0]]
        # Of several totals under one word, such as an account's and a network's, only one need add up.
        is_block = is_marked and has_label and self._at_edge(rows, parts).all()
        if is_block and not adds_up.all():
            evidence = np.array([self._best_label(column, rows, parts)])
        elif not adds_up.all():
            return False
        additions = evidence.sum()
        is_marked |= bool(self._is_hollow(rows, parts).all()) or bool(column and mentions_total(column.text(rows[0])))
        is_last, is_arm = rows[0] > np.flatnonzero(parts).max(initial=0), any(column is arm for arm in self.arms)
        # With one row for each arm, a first row that is as large as the rest may be an experiment's control.
        is_likely = (is_arm or column is None) and (is_last or len(rows) > 1 or self._arms_repeat(parts))
        if additions >= (1 if is_marked else _ENOUGH if is_likely else _PLENTY):
            self.sure[rows], self.ordinary[rows] = True, False
            return True
        is_striking = additions > 1 or (additions == 1 and amounts[:, rows].max() > _SMALL)
        if is_striking and (is_arm or column is None) and (additions >= _ENOUGH or self._at_edge(rows, parts).all()):
            self.doubtful[rows] = True
        return False

    def _best_label(self, column: Column | None, rows: Ints, parts: Mask) -> int:
        """The evidence for the label in this column whose rows add up best."""
        assert column is not None
        adds_up, _, evidence = self.sums.compare(rows, parts, with_runs=False)
        codes = column.codes[rows]
        return max(evidence[codes == code].sum() * adds_up[codes == code].all() for code in np.unique(codes))

    def _at_edge(self, rows: Ints, parts: Mask | None = None) -> Mask:
        """Whether each row stands above all the ordinary rows, or below them all."""
        others = np.flatnonzero(self.ordinary if parts is None else parts)
        return (rows < others.min(initial=len(self.table))) | (rows > others.max(initial=-1))

    def _is_hollow(self, rows: Ints, parts: Mask | None = None) -> Mask:
        """Whether each row leaves blank a column that every ordinary row fills."""
        parts = self.ordinary if parts is None else parts
        filled = [column for column in self.table.columns if not column.missing[parts].any()]
        return np.any([np.zeros(len(rows), bool), *(column.missing[rows] for column in filled)], 0)

    def _arms_repeat(self, parts: Mask) -> bool:
        return all(len(np.unique(arm.codes[parts])) < parts.sum() for arm in self.arms)
