"""Rows whose cells do not stand in their columns. Read as data, they would give wrong arms and wrong figures."""

import numpy as np

from jaxbandit.logs.cells import Kind
from jaxbandit.logs.table import Column, Ints, Mask, Table


def refuse_misfits(table: Table, arms: list[Column], kept: Mask) -> None:
    """Name the first row that has too few cells or too many, or that is shifted."""
    found = [*_wrong_lengths(table, kept), *_shifted(table, arms, kept)]
    if found:
        row, trouble = min(found, key=lambda one: one[0])
        raise ValueError(f"{table.where(row)}: {trouble}; mend or remove the row")


def _wrong_lengths(table: Table, kept: Mask) -> list[tuple[int, str]]:
    if table.lengths is None or table.overflows is None or not kept.any():
        return []
    lengths, width = table.lengths, len(table.columns)
    named = max(place + 1 for place, column in enumerate(table.columns) if column.name.strip())
    # A separator may close the header's line, or every row's, without making a cell.
    closed = np.ptp(lengths[kept]) == 0
    found = []
    for bad, trouble in (
        (lengths < named, "too few cells"),
        (table.overflows | ((lengths > width) & ~closed), "too many cells"),
    ):
        if (bad & kept).any():
            row = int((bad & kept).argmax())
            found.append(
                (row, f"it has {trouble}, {lengths[row]} where the header has {named}, so they may be shifted")
            )
    return found


def _shifted(table: Table, arms: list[Column], kept: Mask) -> list[tuple[int, str]]:
    """A row that has lost a cell ends in a blank where sound rows do not, and one that has gained a cell the reverse.
    Either has text under numbers or numbers under text."""
    # A spreadsheet may pad every row with blanks.
    columns = list(table.columns)
    while columns and columns[-1].missing[kept].all():
        columns.pop()
    if not columns or not (short := kept & columns[-1].missing).any():
        return []
    full = kept & ~short
    found = _out_of_place(columns, arms, short, full)
    # If most rows end in a blank, and the first does, it is the full ones that stand out.
    if short.sum() > full.sum() and (found is None or short[kept.argmax()]):
        found = _out_of_place(columns, arms, full, short) or found
    if found is None:
        return []
    row, column = found
    return [(row, f"its cells look shifted, with {column.text(row)!r} in column {column.name.strip()!r}")]


def _out_of_place(columns: list[Column], arms: list[Column], suspects: Mask, sound: Mask) -> tuple[int, Column] | None:
    """The first suspect that would fit the kinds of the sound rows if it were shifted, with a column that it does
    not fit as it stands."""
    kinds, places = np.stack([column.kinds for column in columns], 1), np.arange(len(columns))
    allowed = np.array([np.bincount(column, minlength=len(Kind)) > 0 for column in kinds[sound].T])
    allowed[:, Kind.NUMBER] |= allowed[:, Kind.MEASURED]
    is_filled = allowed[:, Kind.MISSING + 1 :].any(1)
    sound_length = np.flatnonzero(is_filled).max(initial=-1) + 1
    # A blank fits anywhere, and anything fits a column that the sound rows leave blank.
    allowed[:, Kind.MISSING] = allowed[~is_filled] = True
    rows = np.flatnonzero(suspects)
    misfits = ~allowed[places, kinds[rows]]
    # If other suspects fit, one number in a spare column of text is more likely a name, such as 2024.
    is_spare = np.array([column not in arms for column in columns])
    is_name = (misfits.sum(1) == 1) & (misfits & is_spare & (kinds[rows] == Kind.NUMBER)).any(1)
    is_name &= (~misfits.any(1)).any()
    rows = rows[misfits.any(1) & ~is_name]
    for row in np.sort(rows[np.unique(kinds[rows], axis=0, return_index=True)[1]]):
        if _fits_shifted(np.trim_zeros(kinds[row], "b"), allowed[:sound_length]):
            return row, columns[np.argmin(allowed[places, kinds[row]])]
    return None


def _fits_shifted(kinds: Ints, allowed: Mask) -> bool:
    """Whether a row fits once some neighbouring columns are passed over, or some of its own cells are."""
    lost = len(allowed) - len(kinds)
    for start in range(min(len(allowed), len(kinds))):
        gap = slice(start, start + abs(lost))
        cells, fits = (kinds, np.delete(allowed, gap, 0)) if lost > 0 else (np.delete(kinds, gap), allowed)
        if fits[np.arange(len(cells)), cells].all():
            return True
    return False
