"""`jaxbandit tune`."""

from typing import Annotated

import typer

import jaxbandit as jb
from jaxbandit.cli import options as o
from jaxbandit.cli.groups import Output, Source
from jaxbandit.results.text import aligned
lazy from jaxbandit.cli import parse, show
lazy from jaxbandit.cli.horizons import horizons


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
