"""Opening a log: delimited text, an Excel workbook, a Parquet file or a DataFrame."""

import gzip
import io
import os
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from bs4 import UnicodeDammit

from jaxbandit import checks
from jaxbandit.logs.request import Request
from jaxbandit.logs.table import MOST_TITLE_LINES, Column, Table, header_fit
from jaxbandit.logs.tables import delimited

# Windows saves Western text as cp1252. Latin-1 takes the five bytes that cp1252 leaves undefined.
_LEGACY_ENCODINGS = "cp1252", "latin-1"


def open_table(source: object, request: Request, notes: list[str]) -> Table:
    if isinstance(source, pd.DataFrame):
        return _from_frame(source, "the DataFrame")
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"a log is a path, a list of paths or a DataFrame, not {type(source).__name__}")
    title, suffix = os.fspath(source), Path(source).suffix.lower()
    try:
        if suffix in (".xlsx", ".xlsm"):
            return _from_workbook(title, request)
        if suffix in (".parquet", ".pq"):
            return _from_parquet(title)
        return _from_text(title, request, notes)
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise ValueError(f"{title} is damaged, or is not a {suffix} file: {error}") from None


def _from_text(path: str, request: Request, notes: list[str]) -> Table:
    file, encoding = _decoded(path, request.encoding)
    title = path
    if request.encoding is None and encoding in _LEGACY_ENCODINGS:
        title = f"{path} (read as {encoding})"
        notes.append(f"read {path} as {encoding}; if its names look wrong, set encoding (--encoding)")
    return delimited.read_table(file, title, request.columns, request.sep)


def _decoded(path: str, encoding: str | None) -> tuple[io.TextIOBase, str | None]:
    with (gzip.open if path.lower().endswith(".gz") else open)(path, "rb") as file:
        data = file.read() or b"\n"
    # This honours a byte-order mark, and otherwise takes the first of these encodings that fits.
    decoded = UnicodeDammit(data, [encoding] if encoding else [], user_encodings=["utf-8", *_LEGACY_ENCODINGS])
    text = decoded.unicode_markup or ""
    if encoding and decoded.original_encoding != encoding.lower():
        raise ValueError(f"{path} is not {encoding} text; leave out encoding (--encoding), or give another")
    if (place := text.find("\0")) >= 0:
        raise ValueError(
            f"{path}, line {text.count(chr(10), 0, place) + 1}: a NUL character shows that this is damaged or is not "
            "text; a log may also be .xlsx, .parquet or .gz, and for UTF-16 set encoding (--encoding) to utf-16-le"
        )
    # A StringIO would hold four bytes for each character.
    return io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline=""), decoded.original_encoding


def _from_frame(frame: pd.DataFrame, title: str) -> Table:
    columns = [Column.of(name, cells) for name, cells in frame.items()]
    return Table(title, "row", columns, frame.index.to_numpy()).without_empty_rows()


def _from_parquet(path: str) -> Table:
    try:
        frame = pd.read_parquet(path)
    except ValueError as error:
        raise ValueError(f"{path} is damaged, or is not a Parquet file: {error}") from None
    # pandas saves the arms in the index after a `groupby`.
    frame = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
    return _from_frame(frame.set_axis(frame.index + 1), path)


def _from_workbook(path: str, request: Request) -> Table:
    """The named sheet, or the only one that has the wanted columns."""
    options = {"header": None, "dtype": object, "na_filter": False}
    try:
        book = pd.ExcelFile(path, engine="openpyxl")
    except KeyError:
        raise ValueError(f"{path} is damaged, or is an archive that holds no workbook") from None
    with book:
        sheets = {name: name for name in book.sheet_names}
        names = list(sheets) if request.sheet is None else [checks.look_up("sheet", request.sheet, sheets)]
        fits = {
            name: [header_fit(row, request.columns) for row in head.to_numpy()] or [(0, 0)]
            for name, head in pd.read_excel(book, names, nrows=MOST_TITLE_LINES, **options).items()
        }
        best = max(map(max, fits.values()))
        name, *others = (name for name in names if max(fits[name]) == best)
        if others and best[0] == len(set(request.columns)):
            raise ValueError(f"{path} has these columns in the sheets {name!r} and {others[0]!r}; set sheet (--sheet)")
        cells, start = pd.read_excel(book, name, **options), fits[name].index(best)
    columns = [Column.of(column.iloc[start], column.iloc[start + 1 :]) for _, column in cells.items()]
    title = path if len(sheets) == 1 else f"{path}, sheet {name!r}"
    return Table(title, "row", columns, np.arange(start + 1, len(cells)) + 1).without_empty_rows()
