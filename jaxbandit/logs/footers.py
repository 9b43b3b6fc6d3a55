"""Rows that are not part of the table: remarks under it, and its header again where two exports were joined."""

import re

import numpy as np

from jaxbandit.logs.table import Column, Mask, Table, plain

_PROSE = re.compile(r"^[#*]|©|[:：](?!\d\d)|(\S+\s+){3}\S")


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
    is_spaced, is_apart = table.follows_gap[1:end].any(), False
    for row in range(end, len(table)):
        is_apart |= table.follows_gap[row]
        length = len(table.columns) if table.lengths is None else table.lengths[row]
        label = next(filter(None, (column.text(row) for column in table.columns)), "")
        if has_number[row]:
            # Where empty rows stand between the data too, a short row after one may be data that was cut off.
            is_remark = label.endswith(":") or (is_apart and not is_spaced and length < len(table.columns))
        else:
            is_remark = is_apart or length == 1 or bool(_PROSE.search(label))
        found[row] = is_remark and not has_arm[row]
    return found
