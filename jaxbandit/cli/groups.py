"""Sets of options that several commands take. A command names a set as one parameter, and gets it as one object."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass

from jaxbandit.cli import options as o


@dataclass
class _StatedProblem:
    problem: o.ProblemNames = None
    reward_means: o.RewardMeans = None
    cost_means: o.CostMeans = None
    reward_law: o.RewardLaw = None
    reward_sd: o.RewardSd = None
    cost_law: o.CostLaw = None
    reward_scale: o.RewardScale = None
    cost_scale: o.CostScale = None


@dataclass
class LogSource:
    log: o.Logs = None
    arm: o.ArmColumns = None
    reward: o.RewardColumns = None
    cost: o.CostColumns = None
    count: o.CountColumns = None
    blank: o.Blank = None
    negative: o.Negative = None
    drop_missing: o.DropMissing = False
    drop_free: o.DropFree = False
    drop_totals: o.DropTotals = None
    min_rows: o.MinRows = 1
    exclude: o.Exclude = None
    merge_alike: o.MergeAlike = None
    sep: o.Separator = None
    decimal: o.Decimal = None
    encoding: o.Encoding = None
    sheet: o.Sheet = None


@dataclass
class Source(LogSource, _StatedProblem):
    """Every way to give a problem."""


@dataclass
class StudyOptions:
    rounds: o.Rounds = None
    budget: o.Budget = None
    mechanism: o.Mechanisms = None
    trials: o.MaybeTrials = None
    precision: o.Precision = None
    baseline: o.Baseline = None
    seed: o.Seed = 0
    confidence: o.Confidence = 0.95
    progress: o.Progress = None
    device: o.Device = "auto"
    workers: o.Workers = None
    driver: o.Driver = "auto"
    chunk_size: o.ChunkSize = None
    checkpoint: o.Checkpoint = None
    scheduler: o.Scheduler = None


@dataclass
class Output:
    form: o.Format = o.Formats.table
    out: o.Out = None
    plot: o.Plot = None
    theory: o.Theory = False
    pooled: o.Pooled = False
    columns: o.Columns = None
    across: o.Across = None
    digits: o.Digits = None

    @property
    def column_names(self) -> str | list[str] | None:
        return self.columns if self.columns is None or self.columns == "all" else self.columns.split(",")


def flattened(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer must see it: with a parameter for every option."""
    own = inspect.signature(command).parameters
    groups: dict[str, type] = {name: own[name].annotation for name in own if is_dataclass(own[name].annotation)}
    members = {
        name: inspect.signature(groups[name]).parameters if name in groups else {name: own[name]} for name in own
    }

    @functools.wraps(command)
    def run(**given: object) -> None:
        grouped = {name: group(**{key: given.pop(key) for key in members[name]}) for name, group in groups.items()}
        command(**given, **grouped)

    parameters = [one.replace(kind=one.KEYWORD_ONLY) for group in members.values() for one in group.values()]
    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {one.name: one.annotation for one in parameters}
    return run
