"""Finding the table in delimited text.

The standard library splits the rows. pandas would not tell a short row from one with blanks, nor give a row's line.
"""

import csv
import io
import itertools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxbandit.logs.cells import kind_of
from jaxbandit.logs.table import MOST_TITLE_LINES, Column, Ints, Mask, Table, check_size, header_fit, plain

_SEPARATORS = ",;\t|"
# Rows are turned into columns this many at a time, so that equal cells are soon kept only once.
# It must stay below 2**15, since a block's codes have 16 bits.
_ROWS_AT_ONCE = 2**14


class _Block(NamedTuple):
    """Some rows of a `Table`, with the same meanings."""

    lines: Ints  # [rows]
    lengths: Ints  # [rows]
    overflows: Mask  # [rows]
    columns: list[tuple[Ints, np.ndarray]]  # for each, its codes [rows] and its distinct cells


def read_table(file: io.TextIOBase, title: str, wanted: list[str], sep: str | None) -> Table:
    with _cells_of_any_length():
        head = list(itertools.islice(file, MOST_TITLE_LINES))
        start, sep = _find_header(head, wanted, sep)
        reader = _BlockReader(itertools.chain(head[start:], file), start, sep, title, wanted)
        blocks = [reader.block()]
        while len(blocks[-1].lines) == _ROWS_AT_ONCE:
            blocks.append(reader.block())
            # Empty rows do not count towards the limit, and may stand between all the others.
            check_size(len(blocks) * _ROWS_AT_ONCE // 3, title)
    columns = [_joined(name, [block.columns[place] for block in blocks]) for place, name in enumerate(reader.header)]
    lines, lengths, overflows = (np.concatenate(parts) for parts in zip(*(one[:3] for one in blocks), strict=True))
    return Table(title, "line", columns, lines, lengths, overflows, sep=sep).without_empty_rows()


@contextmanager
def _cells_of_any_length() -> Iterator[None]:
    limit = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(limit)


def _split(lines: Iterable[str], sep: str, strict: bool = False) -> list[str]:
    """The first row of these lines."""
    return next(csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=strict), [])


def _find_header(head: list[str], wanted: list[str], sep: str | None) -> tuple[int, str]:
    """The header's line, from 0, and the separator."""
    readings = itertools.product(range(len(head) or 1), sep or _SEPARATORS)
    return max(readings, key=lambda reading: header_fit(_split(head[reading[0] :], reading[1]), wanted))


def _swallows_rows(lines: list[str], sep: str, width: int, used: list[int]) -> bool:
    """Whether a cell of several lines comes from a stray quote: it is not closed properly, or each of its lines
    would be a row like the first."""
    try:
        _split(lines, sep, strict=True)
    except csv.Error:
        return True
    rows = [line.replace('"', "").split(sep) for line in lines if line.strip()]
    if len(rows) < 2 or any(len(row) != width for row in rows):
        return False
    return len({tuple(kind_of(row[place]) for place in used) for row in rows}) == 1


class _BlockReader:
    """Reads the header, and then the rows under it a block at a time."""

    def __init__(self, lines: Iterator[str], skipped: int, sep: str, title: str, wanted: list[str]) -> None:
        parsed, self.raw = itertools.tee(lines)
        self.reader = csv.reader(parsed, delimiter=sep, skipinitialspace=True)
        self.header, self.skipped, self.sep, self.title = next(self.reader, []), skipped, sep, title
        self.used = [place for place, name in enumerate(self.header) if plain(name) in map(plain, wanted)]
        # `raw` follows the parser with the lines as they were written, and `done` counts those that it has passed.
        self.done = len(list(itertools.islice(self.raw, self.reader.line_num)))

    def block(self) -> _Block:
        reader, width = self.reader, len(self.header)
        cells: list[str] = []
        edges = [self.done]
        odd: dict[int, tuple[int, bool]] = {}  # the length and the overflow of each row of another width
        # The rows themselves are not kept, since so many lists would keep the garbage collector busy.
        for row in itertools.islice(reader, _ROWS_AT_ONCE):
            if len(row) != width:
                odd[len(edges) - 1] = len(row), any(map(str.strip, row[width:]))
                row = (row + [""] * width)[:width]
            cells += row
            edges.append(reader.line_num)
        self._refuse_stray_quotes(lines := np.array(edges, np.int32))
        lengths, overflows = np.full(len(lines) - 1, width, np.int32), np.zeros(len(lines) - 1, bool)
        for place, (length, overflow) in odd.items():
            lengths[place], overflows[place] = length, overflow
        columns = map(pd.factorize, np.fromiter(cells, object).reshape(len(lengths), width).T)
        coded = [(codes.astype(np.int16), distinct) for codes, distinct in columns]
        return _Block(self.skipped + lines[:-1] + 1, lengths, overflows, coded)

    def _refuse_stray_quotes(self, edges: Ints) -> None:
        """`edges` counts the lines before each row of a block, and after the last."""
        text, self.done = list(itertools.islice(self.raw, edges[-1] - edges[0])), int(edges[-1])
        for row in np.flatnonzero(np.diff(edges) > 1):
            lines = text[edges[row] - edges[0] : edges[row + 1] - edges[0]]
            if _swallows_rows(lines, self.sep, len(self.header), self.used):
                raise ValueError(
                    f"{self.title}, line {self.skipped + edges[row] + 1}: a quote opens here and takes in the rows "
                    "below; close or remove it"
                )


def _joined(name: str, parts: list[tuple[Ints, np.ndarray]]) -> Column:
    shared, distinct = pd.factorize(np.concatenate([own for _, own in parts]))
    starts = np.cumsum([0, *(len(own) for _, own in parts)])
    codes = [shared[start:][own].astype(np.int32) for start, (own, _) in zip(starts, parts, strict=False)]
    return Column(name, np.concatenate(codes), distinct)
