"""`read_log`: from exported rows to a problem. Every row that is left out is counted in a note."""

import os
from collections.abc import Sequence
from typing import Literal

lazy import pandas as pd

from jaxbandit import checks
from jaxbandit.logs.log import Log
from jaxbandit.logs.request import Names, Request
from jaxbandit.problems.problem import Problem
lazy from jaxbandit.logs.arms import Pulls
lazy from jaxbandit.logs.overlap import overlap_notes
lazy from jaxbandit.logs.rows.pulls import Reader

type Source = str | os.PathLike[str] | pd.DataFrame

# A log may have thousands of arms, and an error lists only this many.
_NAMES_LISTED = 50


def read_log(
    source: Source | Sequence[Source],
    *,
    arm: Names | None = None,
    reward: Names,
    cost: Names | None = None,
    count: Names | None = None,
    blank: Literal["zero"] | None = None,
    negative: bool | None = None,
    drop_missing: bool = False,
    drop_free: bool = False,
    drop_totals: bool | None = None,
    min_rows: int = 1,
    exclude: Names | None = None,
    merge_alike: bool | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Problem:
    """A problem whose pulls replay the rows of a log: a path, several paths or a DataFrame.

    Several `arm` columns make names such as "shoes / mobile". With no `arm`, `reward` lists a column for each arm.
    With `count`, a row sums that many yes/no pulls, and the arms are Bernoulli.

    The header line, the separator, the encoding and the decimal mark are recognised. Totals and footers are left out,
    and `problem.notes` counts every row that was. `blank="zero"` reads a blank number as 0. Where the log is
    ambiguous, the error names the option that settles it: `drop_totals`, `merge_alike`, `decimal` or `sheet`.
    A reward may be negative. If it could be a code for a missing value, as -999 could, `negative` must say which.

    >>> import pandas as pd
    >>> log = pd.DataFrame({"Keyword": ["a", "b", "a"], "clicks": [3, 1, 0], "spend": [2, 4, 1]})
    >>> read_log(log, arm="keyword", reward="clicks", cost="spend").ratios
    array([1.  , 0.25])
    """

    treatment = blank, negative, drop_missing, drop_free, drop_totals, min_rows, exclude, merge_alike
    request = Request(arm, reward, cost, count, *treatment, sep, decimal, encoding, sheet)
    return _pulls(source, request, is_ongoing=False).problem()


def read_ongoing(source: Source | Sequence[Source], request: Request) -> Log:
    """The log of a test that is still running. An arm may have cost nothing yet, and only one need have rows."""
    return _pulls(source, request, is_ongoing=True).log()


def _pulls(source: Source | Sequence[Source], request: Request, is_ongoing: bool) -> Pulls:
    reader = Reader(request)
    sources = [source] if isinstance(source, pd.DataFrame) else checks.as_list("source", source)
    tables = list(map(reader.pulls, sources))
    pulls = Pulls(pd.concat(tables, ignore_index=True), reader.notes + overlap_notes(tables))
    del tables  # A long log must not stay in memory twice.
    _refuse_unknown(request.excluded, reader.names)
    pulls.leave_out(pulls.rows.arm.isin(request.excluded), "of excluded arms")
    pulls.drop_missing()
    if request.merge_alike is not False:
        pulls.merge_alike(bool(request.merge_alike))
    if is_ongoing and not request.drop_free:
        pulls.set_aside_idle()
    pulls.drop_small(request.min_rows)
    if request.cost is not None:
        pulls.drop_free(request.drop_free)
        if request.count is None and len(pulls.rows) > 1:
            pulls.check_for_counts(request.amounts["cost"][0])
    return pulls


def _refuse_unknown(excluded: set[str], names: set[str]) -> None:
    if unknown := excluded - names:
        name = min(unknown)
        # This raises with the nearest name, unless the two differ only in letter case or spaces.
        checks.look_up("arm to exclude", name, dict.fromkeys(sorted(names)[:_NAMES_LISTED]))
        raise ValueError(f"exclude must spell an arm's name exactly, not as {name!r}")
