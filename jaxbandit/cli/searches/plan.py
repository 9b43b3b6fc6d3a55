"""`jaxbandit plan`."""

from enum import StrEnum
from functools import partial
from typing import Annotated

import typer
lazy from matplotlib.figure import Figure

import jaxbandit as jb
from jaxbandit.cli import options as o
from jaxbandit.cli.groups import Output, Source
lazy from jaxbandit import checks
lazy from jaxbandit.cli import parse, show
lazy from jaxbandit.cli.searches import verdict
lazy from jaxbandit.planning import plot as plots
lazy from jaxbandit.planning.needed import Needed, answer
lazy from jaxbandit.planning.search import can_search, compile_together, has_costs, inquiry
lazy from jaxbandit.runtime.settings import Settings


class Kinds(StrEnum):
    budget = "budget"
    rounds = "rounds"


def plan(
    source: Source,
    error: Annotated[float, typer.Option(metavar="CHANCE", help="The target error.")] = 0.05,
    mechanism: o.Mechanisms = None,
    by: Annotated[Kinds | None, typer.Option(help="What to find. By default, a budget if there are costs.")] = None,
    max_budget: Annotated[str | None, typer.Option(metavar="AMOUNT", help="Search up to here, however slow.")] = None,
    max_rounds: Annotated[
        str | None, typer.Option(metavar="N", help="The same in rounds; implies --by rounds.")
    ] = None,
    precision: Annotated[
        float | None, typer.Option(metavar="SHARE", help="Of the error near the answer: 0.02, or 0.1 for a log.")
    ] = None,
    resamples: Annotated[int, typer.Option(metavar="N", help="With --log, plan on this many resampled logs too.")] = 10,
    seed: o.Seed = 0,
    tolerance: o.Tolerance = 0.0,
    form: o.Format = o.Formats.table,
    plot: o.Plot = None,
    progress: o.Progress = None,
    device: o.Device = "auto",
    workers: o.Workers = None,
) -> None:
    """The budget, or the rounds, that each mechanism needs for a target error. Without -m: uniform, se and auto."""

    show.check(Output(plot=plot))
    asked, limit = _asked_for(by, max_budget, max_rounds)
    given = parse.problems(source)
    problems: dict[str | None, jb.Problem] = dict(given.items() if isinstance(given, dict) else [(None, given)])
    if plot is not None:
        plots.check_panels(len(problems))
    kind = asked or ("budget" if any(map(has_costs, problems.values())) else "rounds")
    mechanisms = [point for spec in mechanism or ["uniform", "se", "auto"] for point in parse.mechanism(spec).grid()]
    settings = Settings.checked(1, seed, None, workers, progress, device=device)
    checked = partial(inquiry, error=error, tolerance=tolerance, precision=precision, resamples=resamples)
    inquiries = {
        name: [checked(one, point, *_fitted(one, point, kind, limit), settings=settings) for point in mechanisms]
        for name, one in problems.items()
    }
    found: dict[str | None, list[Needed]] = {}

    def table() -> None:
        records = verdict.records(found, kind, len(mechanisms), is_log=bool(source.log))
        show.write(records if form in (o.Formats.csv, o.Formats.json) else verdict.for_reading(records), form)

    def advise() -> None:
        for name, answers in found.items():
            if len(answers) == len(mechanisms):
                show.say(*verdict.advice(name, problems[name], answers, kind, tolerance))

    def draw() -> None:
        if plot is not None:
            show.save_picture(plots.panels(Figure(layout="constrained"), found), plot, dpi=130)

    try:
        for name, own in inquiries.items():
            compile_together(own)
            for needed in map(answer, own):
                found.setdefault(name, []).append(needed)
                show.say(verdict.in_brief(name, needed))
    except BaseException:
        # The rows that are finished stand, even if a later one fails or is interrupted.
        if found:
            table()
        raise
    show.deliver(table, advise, draw)


def _asked_for(by: Kinds | None, max_budget: str | None, max_rounds: str | None) -> tuple[str | None, float | None]:
    """The kind of horizon, if the options say, and the most of it to try."""
    if max_rounds is not None and (max_budget is not None or by is Kinds.budget):
        raise ValueError("--max-rounds plans in rounds; for a budget, give only --max-budget")
    if max_budget is not None and by is Kinds.rounds:
        raise ValueError("--max-budget plans in money; with --by rounds, give --max-rounds")
    if max_rounds is not None:
        return "rounds", parse.count("--max-rounds", max_rounds)
    if max_budget is not None:
        return "budget", checks.positive("--max-budget", parse.number("--max-budget", max_budget))
    return by and by.value, None


def _fitted(problem: jb.Problem, mechanism: jb.Mechanism, kind: str, limit: float | None) -> tuple[str, float | None]:
    """A mechanism that cannot take this kind of horizon is searched by the other, as far as the limit could last."""
    other, costs = "rounds" if kind == "budget" else "budget", problem.cost.mean
    if can_search(problem, mechanism, kind) or not can_search(problem, mechanism, other):
        return kind, limit
    if limit is None:
        return other, None
    if other == "budget":
        return other, limit * costs.max()
    return other, int(min(limit / costs[costs > 0].min(), checks.MAX_ROUNDS))
