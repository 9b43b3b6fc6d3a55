"""The names of the arms. Text stays text: 007, 7 and NA are three names."""

import re
import unicodedata

import numpy as np
import pandas as pd

from jaxbandit.logs.table import Column, Table

# A spreadsheet shows a long number as 4.51234E+17, and keeps only its first 15 digits.
_ROUNDED = re.compile(r"\d([.,]\d+)?[eE]\+?[12]\d|\d{15}0+")


def arm_names(table: Table, columns: list[Column]) -> pd.Series:
    """Each row's arm, or None. Several columns make names such as "shoes / mobile"."""
    parts = [pd.Series(column.each(name_in, object), dtype=object) for column in columns]
    if len(parts) == 1:
        return parts[0]
    codes, distinct = pd.factorize(pd.MultiIndex.from_arrays([part.fillna("") for part in parts]))
    names = [" / ".join(cells) if all(cells) else None for cells in distinct]
    if len(set(filter(None, names))) < len(list(filter(None, names))):
        raise ValueError(
            f"{table.title}: two different arms get the same name when their columns are joined with ' / '"
        )
    return pd.Series(np.array(names, object)[codes], dtype=object)


def name_in(cell: object) -> str | None:
    """Only spaces at the ends and the coding of accents are evened."""
    name = unicodedata.normalize("NFC", str(cell).strip())
    return None if name in ("", "--") else name


def rounding_notes(columns: list[Column]) -> list[str]:
    notes = []
    for column in columns:
        names = [name for name in map(name_in, column.distinct) if name and _ROUNDED.fullmatch(name)]
        # One long number in ten ends in 0 by chance.
        long = sum(len(str(cell)) > 15 and str(cell).isdigit() for cell in column.distinct)
        if names and len(names) >= long:
            notes.append(
                f"a spreadsheet seems to have rounded the names in column {column.name.strip()!r}, such as "
                f"{names[0]}, so different arms may have merged; export that column as text"
            )
    return notes


def alike(name: str) -> str:
    """This is the same for names that differ only in case, width or a closing dot."""
    return unicodedata.normalize("NFKC", name).casefold().rstrip(". ")


def merged(arms: pd.Series, allowed: bool) -> pd.Series:
    """Each name as the commonest of those that are `alike`."""
    commonest, changes = dict[str, str](), {}
    for name in arms.value_counts().index:
        first = commonest.setdefault(alike(name), name)
        if first != name and not allowed:
            raise ValueError(
                f"the arms {first!r} and {name!r} may be the same; say whether they are with merge_alike=True or "
                "False (--merge-alike, --no-merge-alike)"
            )
        changes[name] = first
    return arms.map(changes) if allowed else arms
