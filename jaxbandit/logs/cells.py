"""Finding the wanted columns of a delimited file or a DataFrame, as text."""

import csv
import itertools
from pathlib import Path

import pandas as pd

_SEPARATORS = ",;\t|"
_MOST_TITLE_LINES = 50


def _plain(name: object) -> str:
    return " ".join(str(name).split()).casefold()


def locate(header: list[object], wanted: list[str], source: str) -> list[int]:
    """Each wanted column's place. Letter case and spaces count only where they tell two columns apart."""
    places = []
    for name in wanted:
        found = [i for i, cell in enumerate(header) if _plain(cell) == _plain(name)]
        found = [i for i in found if header[i] == name] or found
        if not found:
            real = ", ".join(repr(str(cell).strip()) for cell in header if str(cell).strip())
            raise ValueError(f"{source} has no column {name!r}; its columns are {real or 'none'}")
        if len(found) > 1:
            raise ValueError(f"{source} has {len(found)} columns named {name!r}; rename or remove all but one")
        places.append(found[0])
    return places


def read_cells(path: Path, wanted: list[str], sep: str | None, encoding: str, most: int) -> tuple[pd.DataFrame, str]:
    """The wanted columns, indexed by line number and without the empty rows; and the separator."""
    try:
        with open(path, encoding=encoding, newline="") as file:
            head = list(itertools.islice(file, _MOST_TITLE_LINES))
            start, sep, header = _find_header(head, wanted, sep)
            places = locate(list(header), wanted, str(path))
            file.seek(0)
            for _ in range(start):
                file.readline()
            # Every column is read, because only then does pandas notice a row with too many cells.
            table = pd.read_csv(
                file,
                sep=sep,
                header=None,
                dtype=object,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                nrows=most + 2,
            )
            file.seek(0)
            wraps = len(table) <= most and sum(1 for _ in file) > start + len(table)
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding.removesuffix('-sig')} text; set encoding (--encoding), such as cp1252 or utf-16"
        ) from None
    except (pd.errors.ParserError, csv.Error) as error:
        counting = f", counting the header on line {start + 1} as line 1" * bool(start) if "start" in locals() else ""
        raise ValueError(
            f"cannot read {path} as a table{counting}: {str(error).rpartition('error: ')[2].strip()}"
        ) from None
    table.index += start + 1
    if wraps:
        _refuse_swallowed_rows(table, sep, path)
    return _without_empty_rows(table.iloc[1:], places), sep


def _find_header(head: list[str], wanted: list[str], sep: str | None) -> tuple[int, str, list[str]]:
    """The line and the separator that show the most wanted names, or failing that the most cells."""
    names = set(map(_plain, wanted))
    readings = [
        (line, mark, next(csv.reader([text], delimiter=mark, skipinitialspace=True), []))
        for line, text in enumerate(head or [""])
        for mark in sep or _SEPARATORS
    ]

    def fit(reading: tuple[int, str, list[str]]) -> tuple[int, int]:
        shown = len(names & set(map(_plain, reading[2])))
        return shown, 0 if shown else sum(bool(cell.strip()) for cell in reading[2])

    return max(readings, key=fit)


def _refuse_swallowed_rows(table: pd.DataFrame, sep: str, path: Path) -> None:
    """A stray quote runs on to the next one. A cell of several lines is suspect if it has a row's separators."""
    for column in table:
        for line, cell in table[column][table[column].str.contains("[\r\n]")].items():
            if cell.count(sep) >= table.shape[1] - 1:
                raise ValueError(
                    f"{path}, line {line}: a quote opens here and takes in the rows below; close or remove it"
                )


def _without_empty_rows(table: pd.DataFrame, places: list[int]) -> pd.DataFrame:
    blank_arm = table[table[places[0]].str.strip() == ""]
    empty = blank_arm.index[blank_arm.map(str.strip).eq("").all(axis=1)]
    return table.drop(empty)[places].set_axis(range(len(places)), axis=1)
