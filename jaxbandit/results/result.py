"""`Result`: a study's figures, a row at a time."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.problems.laws import Floats
from jaxbandit.problems.problem import Problem
from jaxbandit.results import text

if TYPE_CHECKING:
    import pandas as pd

_SHOWN_ROWS = 60


class Row(NamedTuple):
    """What one row of the table simulated."""

    problem_name: str | None
    problem: Problem
    mechanism: Mechanism  # at one value of its hyperparameters
    rounds: int


class Result:
    """The outcome of a study.

    `table` is a DataFrame. `pulls` and `choices` are arrays [row of the table, arm]: the mean number of pulls, and
    the share of trials that named the arm. Where problems differ in size, the missing arms are NaN.
    """

    def __init__(
        self,
        rows: list[Row],
        figures: list[dict[str, Any]],
        pulls: list[Floats],
        choices: list[Floats],
        *,
        seed: int,
        confidence: float,
        tolerance: float,
    ) -> None:
        self.rows, self.seed, self.confidence, self.tolerance = rows, seed, confidence, tolerance
        self.pulls, self.choices = _padded(pulls), _padded(choices)
        self.records = _records(rows, figures)

    @cached_property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.records)

    @property
    def caption(self) -> str:
        within = f"; arms within {self.tolerance * 100:g}% of the best count as correct" if self.tolerance else ""
        return f"seed {self.seed}; low to high is a {self.confidence * 100:g}% interval{within}"

    def __repr__(self) -> str:
        return f"{text.aligned(self.records, _SHOWN_ROWS)}\n{self.caption}"

    def _repr_html_(self) -> str:
        return text.html(self.records, _SHOWN_ROWS, self.caption)


def _records(rows: list[Row], figures: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """One dict for each row, all with the same keys."""
    taken = {"problem", "mechanism", "rounds", *figures[0]}
    names = dict.fromkeys(name for row in rows for name in row.mechanism.settings)
    columns = {name: f"mechanism_{name}" if name in taken else name for name in names}
    return [
        ({} if row.problem_name is None else {"problem": row.problem_name})
        | {"mechanism": row.mechanism.name}
        | {column: row.mechanism.settings.get(name) for name, column in columns.items()}
        | {"rounds": row.rounds}
        | figure
        for row, figure in zip(rows, figures, strict=True)
    ]


def _padded(rows: list[Floats]) -> Floats:
    array = np.full((len(rows), max(map(len, rows))), np.nan)
    for target, row in zip(array, rows, strict=True):
        target[: len(row)] = row
    return array
