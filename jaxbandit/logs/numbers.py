"""The columns of rewards, costs and counts as numbers: which mark is the decimal one, and which cells are wrong."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jaxbandit.logs.amounts import PERCENT, PLAIN, Kind, amount
from jaxbandit.logs.table import Column, Mask, Table
from jaxbandit.problems.laws import LARGEST, Floats

_LIST, _DAY = re.compile(r"\d,\d"), re.compile(r"0\d")


class Mark(NamedTuple):
    decimal: str
    is_known: bool = True  # False for a guess, which does for finding totals but not for the figures
    reason: str = ""  # if the columns that the user named did not show it


def decimal_mark(table: Table, used: list[Column]) -> Mark:
    """The mark that the numbers themselves show. 1,234 shows nothing, and nor does 1.234."""
    for column in used:
        for decimal in _marks_shown(column):
            return Mark(decimal)
    unclear = [str(cell) for column in used for cell in column.distinct if _reads_two_ways(cell)]
    if not unclear:
        return Mark(".")
    witnesses = {
        decimal: column for column in filter(_is_witness, table.columns) for decimal in set(_marks_shown(column))
    }
    if len(witnesses) == 1:
        ((decimal, column),) = witnesses.items()
        return Mark(decimal, reason=f"column {column.name!r} has a decimal {'point' if decimal == '.' else 'comma'}")
    only_points = not any("," in cell for cell in unclear)
    # Prices in most other currencies do not have three decimals.
    is_plain = all(amount(cell, ".").unit in ("", "$", PERCENT) for cell in unclear)
    if only_points and is_plain and not witnesses and table.sep != ";":
        return Mark(".", reason="nothing shows a decimal comma")
    return Mark("," if only_points else ".", is_known=False)


def _is_witness(column: Column) -> bool:
    """Whether a column holds amounts. Lists such as 1,2 and dates such as 01.05 only look like them."""
    marked = list(filter(_has_mark, column.distinct))
    if all(map(_LIST.fullmatch, marked)) or any(map(_DAY.match, marked)):
        return False
    return (~column.missing).sum() > 3 * (column.kinds == Kind.TEXT).sum()


def _marks_shown(column: Column) -> Iterator[str]:
    """For each cell that is a number under one mark only, that mark."""
    for cell in filter(_has_mark, column.distinct):
        fitting = [decimal for decimal in ".," if not math.isnan(amount(cell, decimal).value)]
        yield from fitting if len(fitting) == 1 else []


def _has_mark(cell: object) -> bool:
    return isinstance(cell, str) and ("," in cell or "." in cell)


def _reads_two_ways(cell: object) -> bool:
    return _has_mark(cell) and abs(amount(cell, ".").value - amount(cell, ",").value) > 0


@dataclass(frozen=True)
class Numbers:
    """One column's values, with NaN where a cell is missing or is not a number."""

    column: Column
    mark: Mark
    values: Floats  # [rows]
    units: np.ndarray  # for each distinct cell: its currency or per cent sign, or ""

    @staticmethod
    def of(column: Column, mark: Mark) -> "Numbers":
        values, units = np.full(len(column.distinct), np.nan), np.full(len(column.distinct), "", object)
        if mark.decimal == ".":
            plain = column.matching(PLAIN)
            values[plain] = column.distinct[plain].astype(float)
        for code in np.flatnonzero(np.isnan(values)):
            values[code], units[code] = amount(column.distinct[code], mark.decimal)
        return Numbers(column, mark, values[column.codes], units)

    @property
    def missing(self) -> Mask:
        unread = np.isnan(self.values)
        return unread & self.column.missing if unread.any() else unread

    @property
    def is_rate(self) -> bool:
        return bool((self.units == PERCENT).any())

    def check(self, table: Table, kept: Mask, units: dict[str, str]) -> None:
        """Refuse the first wrong cell of the rows that are kept. `units` has each column's unit in earlier files."""
        column, values = self.column, self.values
        if not self.mark.is_known:
            unclear = "is unclear: {} could have a decimal mark or a thousands mark; set decimal (--decimal) to . or ,"
            table.refuse(kept & column.each(_reads_two_ways, bool), column, unclear)
        unread = f"holds {{}}, which is not a number with the decimal mark {self.mark.decimal!r}"
        table.refuse(kept & np.isnan(values) & ~self.missing, column, unread)
        table.refuse(kept & (values < 0), column, "holds the negative value {}; rewards and costs must be at least 0")
        table.refuse(kept & (values > LARGEST), column, f"holds {{}}, and the limit is {LARGEST:g}")
        # A currency may be left off some cells, but 5 among percentages could mean 5% or 500%.
        stated = kept & (values > 0)
        if not (self.is_rate or units.get(column.name.casefold()) == PERCENT):
            stated &= (self.units != "")[column.codes]
        if stated.any():
            unit = units.setdefault(column.name.casefold(), self.units[column.codes[stated.argmax()]])
            mixed = f"holds {{}}, which is not a number in the unit of the cells before it, {unit or 'none'}"
            table.refuse(stated & (self.units != unit)[column.codes], column, mixed)
