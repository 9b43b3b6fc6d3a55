"""`jaxbandit tune` and `jaxbandit plan`."""

import math
from dataclasses import asdict
from typing import Annotated

import typer

import jaxbandit as jb
from jaxbandit.cli import options as o
from jaxbandit.cli.groups import Output, Source
from jaxbandit.results.text import Record, Records, aligned
lazy from jaxbandit.cli import parse, show
lazy from jaxbandit.cli.horizons import horizons
lazy from jaxbandit.planning.needed import RoundsNeeded


def tune(
    source: Source,
    output: Output,
    mechanism: Annotated[str, typer.Option("--mechanism", "-m", metavar="SPEC", help="Such as rcb or m-ucb.")],
    over: Annotated[str | None, typer.Option(metavar="NAME", help="By default, its first hyperparameter.")] = None,
    rounds: o.Rounds = None,
    budget: o.Budget = None,
    measure: Annotated[str | None, typer.Option(metavar="WHAT", help="error (with rounds) or regret.")] = None,
    trials: o.Trials = "16384",
    seed: o.Seed = 0,
    tolerance: o.Tolerance = 0.0,
    progress: o.Progress = None,
    device: o.Device = "auto",
    workers: o.Workers = None,
) -> None:
    """Search a hyperparameter, and show the winner on fresh trials. The search itself goes to stderr."""

    show.check(output)
    start = parse.mechanism(mechanism)
    # By default it searches the hyperparameter that was given a list, or else the first that the mechanism has.
    candidates = [*start.swept, *start.settings, *start.real_hyperparameters, ""]
    problems = parse.problems(source)
    given = horizons(rounds, budget, problems, output.pooled)
    tuned = jb.tune(
        problems,
        start if ":" in mechanism else type(start),
        over=(over or candidates[0]).replace("-", "_"),
        rounds=given.get("rounds"),
        budget=given.get("budget"),
        measure=measure,
        trials=parse.count("--trials", trials),
        seed=seed,
        tolerance=tolerance,
        device=device,
        workers=workers,
        progress=progress,
    )
    show.deliver(
        lambda: show.say(*aligned(tuned.records).splitlines(), tuned.note),
        lambda: show.result(tuned.result, output),
    )


def plan(
    source: Source,
    error: Annotated[float, typer.Option(metavar="CHANCE", help="The target error.")] = 0.05,
    mechanism: o.Mechanisms = None,
    max_rounds: Annotated[str | None, typer.Option(metavar="N", help="Search up to here, however slow.")] = None,
    precision: Annotated[
        float | None, typer.Option(metavar="SHARE", help="Of the error near the answer: 0.02, or 0.1 for a log.")
    ] = None,
    resamples: Annotated[int, typer.Option(metavar="N", help="With --log, plan on this many resampled logs too.")] = 10,
    seed: o.Seed = 0,
    tolerance: o.Tolerance = 0.0,
    form: o.Format = o.Formats.table,
    progress: o.Progress = None,
    device: o.Device = "auto",
    workers: o.Workers = None,
) -> None:
    """The rounds and the spend that each mechanism needs to reach a target error. Without -m: uniform, se and auto."""

    problems = parse.problems(source)
    mechanisms = [point for spec in mechanism or ["uniform", "se", "auto"] for point in parse.mechanism(spec).grid()]
    most = None if max_rounds is None else parse.count("--max-rounds", max_rounds)
    records: Records = []
    try:
        for name, one in problems.items() if isinstance(problems, dict) else [(None, problems)]:
            first = len(records)
            for point in mechanisms:
                needed = jb.rounds_needed(
                    one,
                    point,
                    error=error,
                    seed=seed,
                    tolerance=tolerance,
                    precision=precision,
                    max_rounds=most,
                    resamples=resamples,
                    device=device,
                    workers=workers,
                    progress=progress,
                )
                found = {
                    key: value
                    for key, value in asdict(needed).items()
                    if key != "tried" and (source.log or not key.startswith("resampled"))
                }
                title = point.label or repr(point).removesuffix("()")
                records.append(({} if name is None else {"problem": name}) | {"mechanism": title} | found)
                show.say(_in_brief(title if name is None else f"{title} on {name}", needed))
            _recommend(records[first:])
    finally:
        # The rows that are finished stand, even if a later one fails or is interrupted.
        if records:
            show.write(records, form)


def _in_brief(title: str, needed: RoundsNeeded) -> str:
    """What is said of a mechanism as soon as its search ends. The table has to wait for the others."""
    if needed.rounds is None:
        return f"{title}: {needed.note}"
    return f"{title}: {needed.rounds:,} rounds, which spend {needed.mean_spend:,.6g}"


def _recommend(records: Records) -> None:
    """Note which of one problem's mechanisms spends the least, or which are level for that place."""
    # An oracle is a yardstick: nobody who needs the experiment could run it.
    usable = [record for record in records if record["rounds"] and not record["oracle"]]
    ceiling = min((_spend_interval(record)[1] for record in usable), default=0)
    # Rounding alone can part two equal spends.
    cheapest = [record for record in usable if _spend_interval(record)[0] <= ceiling * (1 + 1e-6)]
    for record in cheapest:
        rivals = ", ".join(other["mechanism"] for other in cheapest if other is not record)
        verdict = f"level with {rivals}: their spends cannot be told apart"
        if len(cheapest) == 1:
            verdict = "recommended: it spends the least"
        record["note"] = "; ".join(filter(None, [verdict, record["note"]]))


def _spend_interval(record: Record) -> tuple[float, float]:
    """What the ends of the interval for the rounds would cost. An end that was not found is left open."""
    per_round = record["mean_spend"] / record["rounds"]
    return per_round * (record["low"] or 0), math.inf if record["high"] is None else per_round * record["high"]
