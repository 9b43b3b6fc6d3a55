"""Sorting a result's rows into the lines of a plot, and how each line looks."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jaxbandit.results.text import printable

if TYPE_CHECKING:
    from jaxbandit.results.result import Result

# Okabe and Ito's colours, which stay apart under colour blindness. Markers and dashes differ too.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000"]
_MARKERS, _DASHES = "os^DPX*h", ["-", "--", "-.", ":"]
_SYMBOLS = {"eta": "η", "alpha": "α", "rho": "ρ", "epsilon": "ε"}


class Series(NamedTuple):
    label: str
    rows: list[int]
    colour: str
    marker: str
    dashes: str


def shown(name: str) -> str:
    """Users' text as Matplotlib will print it unchanged. A label may run over several lines."""
    return printable(_SYMBOLS.get(name, name), keep="\n").replace("$", r"\$")


def column(result: "Result", name: str, rows: list[int]) -> np.ndarray:
    return np.array([result.records[row][name] for row in rows], float)


def swept(result: "Result") -> list[str]:
    """The real hyperparameters that take several values within one mechanism, those with most values first."""
    values: dict[tuple[str, str], set[float]] = {}
    for record in result.records:
        for name in result.hyperparameters:
            if isinstance(record[name], float):
                values.setdefault((record["mechanism"], name), set()).add(record[name])
    ranked = sorted(values, key=lambda key: -len(values[key]))
    return list(dict.fromkeys(key[1] for key in ranked if len(values[key]) > 1))


def split(result: "Result", along: list[str]) -> list[Series]:
    """One series for each set of rows that differ only in the columns `along`."""
    records, groups = result.records, dict[tuple[Any, ...], list[int]]()
    names = [name for name in (*result.hyperparameters, result.horizon) if name not in along]
    if len({record[result.horizon] for record in records}) == 1:
        names = [name for name in names if name != result.horizon]
    for number, (record, row) in enumerate(zip(records, result.rows, strict=True)):
        settings = [f"{shown(name)} = {_value(record[name])}" for name in names if record[name] is not None]
        label = ", ".join([shown(record["mechanism"]), *settings]) + " (oracle)" * record["oracle"]
        label = label if row.problem_name is None else f"{shown(row.problem_name)}: {label}"
        # Rows can share a label and still differ: in their class, or past the digits shown.
        groups.setdefault((label, type(row.mechanism), *(record[name] for name in names)), []).append(number)
    return [
        Series(key[0], rows, COLOURS[i % 7], _MARKERS[i % 8], _DASHES[i // 7 % 4])
        for i, (key, rows) in enumerate(groups.items())
    ]


def _value(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else shown(str(value))
