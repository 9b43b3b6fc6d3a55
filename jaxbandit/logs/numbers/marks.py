"""Which of the point and the comma is a table's decimal mark."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from jaxbandit.logs.cells import PERCENT, Kind, amount
from jaxbandit.logs.table import Column, Table

_LIST, _DAY = re.compile(r"\d,\d"), re.compile(r"0\d")
# A column of amounts may hold a few words, such as the labels of totals, but has this many filled cells for each.
_CELLS_PER_WORD = 3


class Mark(NamedTuple):
    decimal: str
    is_known: bool = True  # False for a guess, which does for finding totals but not for the figures
    reason: str = ""  # What the user is told, when the columns that they named did not show the mark.


def decimal_mark(table: Table, used: list[Column]) -> Mark:
    """The mark that the numbers themselves show. 1,234 shows nothing, and nor does 1.234."""
    for column in used:
        if decimal := next(_marks_shown(column), None):
            return Mark(decimal)
    unclear = [str(cell) for column in used for cell in column.distinct if reads_two_ways(cell)]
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
    return (~column.missing).sum() > _CELLS_PER_WORD * (column.kinds == Kind.TEXT).sum()


def _marks_shown(column: Column) -> Iterator[str]:
    """For each cell that is a number under one mark only, that mark."""
    for cell in filter(_has_mark, column.distinct):
        fitting = [decimal for decimal in ".," if not math.isnan(amount(cell, decimal).value)]
        if len(fitting) == 1:
            yield fitting[0]


def _has_mark(cell: object) -> bool:
    return isinstance(cell, str) and ("," in cell or "." in cell)


def reads_two_ways(cell: object) -> bool:
    """Whether the cell is a number under both marks, and not the same one, as 1,234 is."""
    return _has_mark(cell) and abs(amount(cell, ".").value - amount(cell, ",").value) > 0
