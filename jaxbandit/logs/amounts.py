"""Numbers as people write them: with a decimal comma, grouped thousands or a currency sign."""

import re

import numpy as np
import pandas as pd

from jaxbandit.problems.laws import Floats

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--")
_CURRENCY = re.compile(r"^[$€£¥₹]\s*|\s*[$€£¥₹]$")
_GAPS = r"[ \u00a0\u202f']"


def decimal_mark(cells: pd.Series, sep: str, source: str) -> str:
    """The mark that the numbers themselves show. 1,234 shows nothing, and nor does 1.234 in a semicolon file."""
    texts = pd.Series(cells.unique(), dtype=object).astype(str)
    marked = texts[texts.str.contains("," if sep != ";" else "[.,]")]
    if marked.empty:
        return "."
    marked = texts[texts.str.contains("[.,]")].str.strip().str.replace(_CURRENCY, "", regex=True)
    doubtful = marked.str.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
    if doubtful.all():
        raise ValueError(
            f"{source}: {marked.iloc[0]!r} could have a decimal mark or a thousands mark; "
            "set decimal (--decimal) to '.' or ','"
        )
    shown = marked[~doubtful].iloc[0]
    last = re.findall("[.,]", shown)[-1]
    return last if shown.count(last) == 1 else ".,".replace(last, "")


def amounts(cells: pd.Series, decimal: str, currencies: set[str]) -> tuple[Floats, np.ndarray]:
    """The values, NaN where a cell is not a number; and which cells are missing rather than wrong.

    `currencies` collects the signs seen in this column, over all files.
    """
    if pd.api.types.is_numeric_dtype(cells):
        return cells.to_numpy(float, na_value=np.nan), cells.isna().to_numpy()
    codes, distinct = pd.factorize(cells.fillna(""))
    texts = pd.Series(distinct, dtype=object).astype(str)
    values = (
        pd.to_numeric(texts, errors="coerce").to_numpy(float, copy=True)
        if decimal == "."
        else np.full(len(texts), np.nan)
    )
    rest = texts[np.isnan(values)].str.strip()
    currencies.update(sign for text in rest for sign in re.findall("[$€£¥₹]", text))
    if len(currencies) == 1:  # Two currencies cannot be added.
        rest = rest.str.replace(_CURRENCY, "", regex=True)
    group, mark = re.escape(".,".replace(decimal, "")), re.escape(decimal)
    valid = rest.str.fullmatch(rf"[+-]?([1-9]\d{{0,2}}(({group}|{_GAPS})\d{{3}})+|\d*)({mark}\d*)?([eE][+-]?\d+)?")
    cleaned = rest[valid].str.replace(f"{group}|{_GAPS}", "", regex=True).str.replace(decimal, ".")
    values[cleaned.index] = pd.to_numeric(cleaned, errors="coerce")
    missing = np.zeros(len(texts), bool)
    missing[rest.index] = rest.str.casefold().isin(MISSING)
    return values[codes], missing[codes]
