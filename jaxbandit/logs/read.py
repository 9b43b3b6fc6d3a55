"""`read_log`: rows of arm, reward and cost, checked one by one. No row is dropped unless that is asked for."""

import codecs
import os
import re
import unicodedata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxbandit import checks
from jaxbandit.problems.laws import LARGEST
from jaxbandit.problems.problem import Problem

if TYPE_CHECKING:
    import pandas as pd


def read_log(
    source: Any,
    *,
    arm: str | list[str],
    reward: str,
    cost: str | None = None,
    drop_missing: bool = False,
    min_rows: int = 1,
    exclude: str | list[str] | None = None,
    merge_alike: bool | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
) -> Problem:
    """A problem whose pulls replay the rows of a log: a path, several paths or a DataFrame.

    Several `arm` columns make names such as "shoes / mobile". `problem.notes` counts the rows left out by
    `drop_missing`, `min_rows` and `exclude`. The separator, the header line and the decimal mark are recognised.
    `merge_alike` says whether names such as "Shoes" and "shoes" are one arm.

    >>> import pandas as pd
    >>> log = pd.DataFrame({"Keyword": ["a", "b", "a"], "clicks": [3, 1, 0], "spend": [2, 4, 1]})
    >>> read_log(log, arm="keyword", reward="clicks", cost="spend").ratios
    array([1.  , 0.25])
    """
    import pandas as pd

    min_rows = checks.whole("min_rows", min_rows, 1, checks.MAX_LOG_ROWS)
    if decimal not in (None, ".", ",") or len(sep or ",") != 1:
        raise ValueError(f"decimal must be '.' or ',', and sep one character, not {decimal!r} and {sep!r}")
    try:
        codecs.lookup(encoding)
    except LookupError:
        raise ValueError(f"unknown encoding {encoding!r}; try utf-8, cp1252 or utf-16") from None
    columns = checks.as_list("arm", arm), [reward] if cost is None else [reward, cost]
    excluded = set() if exclude is None else {str(name) for name in (exclude if checks.is_list(exclude) else [exclude])}
    sources = [source] if isinstance(source, pd.DataFrame) else checks.as_list("source", source)
    currencies = [set[str]() for _ in columns[1]]
    rows = pd.concat(
        [_rows(one, *columns, currencies, excluded, drop_missing, sep, decimal, encoding) for one in sources]
    )
    for name in excluded - set(rows.arm.unique()):
        checks.look_up("arm to exclude", name, dict.fromkeys(rows.arm.dropna().unique()[:50]))
        raise ValueError(f"exclude must spell an arm's name exactly, not as {name!r}")
    notes = []

    def leave_out(unwanted: "pd.Series", why: str) -> "pd.DataFrame":
        notes.extend([f"left out {unwanted.sum():,} of {total:,} rows {why}"] * bool(unwanted.any()))
        return rows[~unwanted]

    total = len(rows)
    rows = leave_out(rows.arm.isin(excluded), "of excluded arms")
    rows = leave_out(rows.isna().any(axis=1), "with a missing value")
    if merge_alike is not False:
        rows = rows.assign(arm=_merged(rows.arm, bool(merge_alike)))
    rows = leave_out(rows.arm.map(rows.arm.value_counts()) < min_rows, f"of arms with fewer than {min_rows} rows")
    if rows.empty:
        raise ValueError("; ".join(["the log has no rows to use", *notes]))
    if cost is not None:
        spent = rows.groupby("arm", sort=False)[1].max()
        for name in spent.index[spent == 0][:1]:
            raise ValueError(f"arm {name!r} never costs anything; leave it out with exclude=[{name!r}] (--exclude)")
    problem = Problem.from_samples(rows.arm, rows[0], None if cost is None else rows[1])
    vars(problem)["notes"] = tuple(notes)
    return problem


def _rows(
    source: Any,
    arms: list[str],
    numbers: list[str],
    currencies: list[set[str]],
    excluded: set[str],
    drop: bool,
    sep: Any,
    decimal: Any,
    encoding: str,
) -> "pd.DataFrame":
    """One source as the columns arm, 0 (the reward) and 1 (the cost), with NaN for what is missing."""
    import pandas as pd

    from jaxbandit.logs.amounts import amounts, decimal_mark
    from jaxbandit.logs.cells import locate, read_cells

    if isinstance(source, pd.DataFrame):
        title, unit, sep = "the DataFrame", "row", ","
        cells = (
            source.infer_objects()
            .iloc[:, locate(list(source.columns), arms + numbers, title)]
            .set_axis(range(len(arms + numbers)), axis=1)
        )
    elif isinstance(source, str | os.PathLike):
        title, unit = str(source), "line"
        cells, sep = read_cells(Path(source), arms + numbers, sep, encoding, checks.MAX_LOG_ROWS)
    else:
        raise TypeError(f"a log is a path, a list of paths or a DataFrame, not {type(source).__name__}")
    if len(cells) > checks.MAX_LOG_ROWS:
        raise ValueError(f"{title} has more than {checks.MAX_LOG_ROWS:,} rows, which is the limit")

    def refuse(bad: np.ndarray, column: int, trouble: str) -> None:
        for place in np.flatnonzero(bad)[:1]:
            what = trouble.format(repr(str(cells.iat[place, column]).strip()))
            raise ValueError(f"{title}, {unit} {cells.index[place]}: column {(arms + numbers)[column]!r} {what}")

    blank = "is missing a value; drop such rows with drop_missing=True (--drop-missing)"
    parts = [_names(cells[column]) for column in range(len(arms))]
    rows = pd.DataFrame({"arm": parts[0] if len(arms) == 1 else parts[0].str.cat(parts[1:], " / ")})
    kept = ~rows.arm.isin(excluded).to_numpy()
    if len(arms) > 1 and rows.arm.nunique() < len(pd.concat(parts, axis=1).dropna().drop_duplicates()):
        raise ValueError(f"{title}: two different arms get the same name when their columns are joined with ' / '")
    for column, part in enumerate(parts):
        counts = part.value_counts()
        totals = [name for name in counts.index[counts <= 3] if re.fullmatch(r"(grand |sub)?totals?(:.*)?", name, re.I)]
        if len(totals) and (suspect := kept & part.isin(totals).to_numpy()).any():
            name = str(rows.arm[suspect].iloc[0]).replace("{", "{{").replace("}", "}}")
            refuse(
                suspect,
                column,
                f"is {{}}, which looks like a row of totals; leave it out with exclude=[{name!r}] (--exclude)",
            )
        refuse(part.isna().to_numpy() & (not drop), column, blank)
    written = [
        cells[column][kept]
        for column in range(len(arms), cells.shape[1])
        if not pd.api.types.is_numeric_dtype(cells[column])
    ]
    decimal = decimal or (decimal_mark(pd.concat(written), sep, title) if written else ".")
    for number, column in enumerate(range(len(arms), cells.shape[1])):
        values, missing = amounts(cells[column], decimal, currencies[number])
        refuse(kept & missing & (not drop), column, blank)
        refuse(
            kept & ~missing & np.isnan(values),
            column,
            f"holds {{}}, which is not a number in one currency with the decimal mark {decimal!r}",
        )
        refuse(kept & (values < 0), column, "holds the negative value {}; rewards and costs must be at least 0")
        refuse(kept & (values > LARGEST), column, f"holds {{}}, and the limit is {LARGEST:g}")
        rows[number] = values
    return rows


def _names(cells: "pd.Series") -> "pd.Series":
    """Text stays text: 007, 7 and NA are three names. Only spaces at the ends and the coding of accents are evened."""
    import pandas as pd

    codes, distinct = pd.factorize(cells)
    names = pd.Series([*distinct, ""], dtype=object).map(str).str.strip().str.normalize("NFC")
    return pd.Series(names.where(~names.isin(["", "--"])).to_numpy(object)[codes], dtype=object)


def _merged(arms: "pd.Series", allowed: bool) -> "pd.Series":
    """Each name as the commonest of those that differ from it only in case, width or a closing dot."""
    commonest, changes = dict[str, str](), {}
    for name in arms.value_counts().index:
        first = commonest.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip(". \0"), name)
        if first != name and not allowed:
            raise ValueError(
                f"the arms {first!r} and {name!r} may be the same; say whether they are with merge_alike=True or "
                "False (--merge-alike, --no-merge-alike)"
            )
        changes[name] = first
    return arms.map(changes) if allowed else arms
