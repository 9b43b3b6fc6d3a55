"""A `Result` as a file, and back. Loading imports nothing that the file names, and runs nothing in it."""

import math
import os
from typing import Any

import numpy as np

from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.mechanisms.registry import BUILT_IN
from jaxbandit.mechanisms.stats import Task
from jaxbandit.problems.problem import Problem
from jaxbandit.results import files
from jaxbandit.results.result import Result, Row

_DETAILS = "measure", "horizon", "seed", "confidence", "tolerance", "top", "made_with"


class Recorded(Mechanism):
    """What a saved result remembers of a mechanism that is not built in: enough for tables and plots."""

    saved_class: str
    saved_name: str
    saved_settings: tuple[tuple[str, Any], ...]
    oracle: bool = False

    @property
    def name(self) -> str:
        return self.saved_name

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.saved_settings)

    def prepare(self, problem: Problem, task: Task) -> Mechanism:
        raise ValueError(f"a saved result does not hold the code of {self.saved_class}; make that mechanism yourself")


def save(result: Result, path: str | os.PathLike[str]) -> None:
    problems = {row.problem: None for row in result.rows}
    numbers = {problem: number for number, problem in enumerate(problems)}
    rows = [
        {"problem_name": row.problem_name, "problem": numbers[row.problem], "horizon": row.horizon}
        | {"mechanism": files.mechanism_to_data(row.mechanism), "tally": files.tally_to_data(tally)}
        | {"figures": {name: _figure_to_data(value) for name, value in figures.items()}}
        for row, figures, tally in zip(result.rows, result.figures, result.tallies, strict=True)
    ]
    content = {name: getattr(result, name) for name in _DETAILS}
    files.write(path, "result", content | {"problems": list(map(files.problem_to_data, problems)), "rows": rows})


def load(path: str | os.PathLike[str]) -> Result:
    """Open what `Result.save` wrote. A mechanism of your own comes back as its name and settings."""
    content = files.read(path, "result")
    problems, saved = list(map(files.problem_from_data, content["problems"])), content["rows"]
    return Result(
        rows=[
            Row(one["problem_name"], problems[one["problem"]], _mechanism(one["mechanism"]), one["horizon"])
            for one in saved
        ],
        figures=[{name: _figure_from_data(value) for name, value in one["figures"].items()} for one in saved],
        tallies=[files.tally_from_data(one["tally"]) for one in saved],
        **{name: content[name] for name in _DETAILS},
    )


def _figure_to_data(figure: float) -> object:
    """JSON has no NaN and no infinity."""
    if figure in (math.inf, -math.inf):
        return {"float": str(figure)}
    return None if figure != figure else np.asarray(figure).item()


def _figure_from_data(data: float | dict[str, str] | None) -> float:
    if isinstance(data, dict):
        return float(data["float"])
    return math.nan if data is None else data


def _mechanism(data: dict[str, Any]) -> Mechanism:
    settings = {name: _hashable(value) for name, value in data["settings"].items()}
    module, _, name = data["class"].rpartition(".")
    for cls in BUILT_IN.values():
        if module.startswith("jaxbandit.") and cls.__name__ == name:
            return cls(label=data["label"], **settings)
    return Recorded(
        label=data["label"],
        saved_name=data["name"],
        saved_class=data["class"],
        saved_settings=tuple(settings.items()),
        oracle=data["oracle"],
    )


def _hashable(value: Any) -> Any:
    return (
        tuple(map(_hashable, value)) if isinstance(value, list) else repr(value) if isinstance(value, dict) else value
    )
