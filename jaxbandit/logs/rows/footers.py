"""Rows that are not part of the table: remarks under it, and its header again where two exports were joined."""

import re

import numpy as np

from jaxbandit.logs.table import Column, Mask, Table, plain

_PROSE = re.compile(r"^[#*]|©|: |：|(\S+\s+){3}\S")


def repeated_headers(table: Table, used: list[Column], unread: Mask) -> Mask:
    """`unread` marks the rows that have no number."""
    found = np.zeros(len(table), bool)
    for row in np.flatnonzero(unread):
        found[row] = all(plain(column.text(row).lstrip("\ufeff")) == plain(column.name) for column in used)
    return found


def footers(table: Table, has_arm: Mask, has_number: Mask, complete: Mask) -> Mask:
    """Remarks after the last `complete` row. `has_arm` marks the rows that name an arm which a complete row names."""
    found = np.zeros(len(table), bool)
    if not complete.any():
        return found
    assert table.follows_gap is not None
    end = np.flatnonzero(complete)[-1] + 1
    for row, is_apart in enumerate(np.logical_or.accumulate(table.follows_gap[end:]), end):
        label, *others = list(filter(None, (column.text(row) for column in table.columns))) or [""]
        length = len(table.columns) if table.lengths is None else table.lengths[row]
        if has_number[row]:
            is_remark = label.endswith(":")
        else:
            # A full row with several cells is data whose numbers are missing or wrong.
            is_prose = bool(_PROSE.search(label)) and (not others or length != len(table.columns))
            is_remark = is_apart or length == 1 or is_prose or label.endswith(":")
        found[row] = is_remark and not has_arm[row]
    return found
