"""`jaxbandit tune` and `jaxbandit plan`."""

from dataclasses import asdict
from typing import Annotated, Any

import typer

import jaxbandit as jb
from jaxbandit.cli import options as o


def tune(
    mechanism: Annotated[str, typer.Option("--mechanism", "-m", metavar="SPEC", help="Such as rcb or m-ucb.")],
    over: Annotated[str | None, typer.Option(metavar="NAME", help="By default, its first hyperparameter.")] = None,
    rounds: o.Rounds = None,
    budget: o.Budget = None,
    measure: Annotated[str | None, typer.Option(metavar="WHAT", help="error (with rounds) or regret.")] = None,
    problem: o.ProblemNames = None,
    reward_means: o.RewardMeans = None,
    cost_means: o.CostMeans = None,
    reward_law: o.RewardLaw = None,
    cost_law: o.CostLaw = None,
    trials: o.Trials = "16384",
    seed: o.Seed = 0,
    tolerance: o.Tolerance = 0.0,
    form: o.Format = o.Formats.table,
    progress: o.Progress = None,
    workers: o.Workers = None,
) -> None:
    """Search a hyperparameter, and show the winner on fresh trials. The search itself goes to stderr."""
    from jaxbandit.cli import output, parse
    from jaxbandit.results.text import aligned

    start = parse.mechanism(mechanism)
    tuned = jb.tune(
        parse.problems(problem, reward_means, cost_means, reward_law, cost_law),
        start if ":" in mechanism else type(start),
        over=(over or next(iter([*start.swept, *start.settings, *start.real_hyperparameters, ""]))).replace("-", "_"),
        **parse.horizons(rounds, budget),
        measure=measure,
        trials=parse.count("--trials", trials),
        seed=seed,
        tolerance=tolerance,
        workers=workers,
        progress=progress,
    )
    output.say(f"{aligned(tuned.records)}\n{tuned.note}")
    output.show(tuned.result, form, None, False)


def plan(
    error: Annotated[float, typer.Option(metavar="CHANCE", help="The target error.")] = 0.05,
    problem: o.ProblemNames = None,
    reward_means: o.RewardMeans = None,
    cost_means: o.CostMeans = None,
    reward_law: o.RewardLaw = None,
    cost_law: o.CostLaw = None,
    mechanism: o.Mechanisms = None,
    max_rounds: Annotated[str | None, typer.Option(metavar="N", help="Search up to here, however slow.")] = None,
    precision: Annotated[float, typer.Option(metavar="SHARE", help="Of the error near the answer.")] = 0.02,
    seed: o.Seed = 0,
    tolerance: o.Tolerance = 0.0,
    form: o.Format = o.Formats.table,
    progress: o.Progress = None,
    workers: o.Workers = None,
) -> None:
    """The rounds and the spend that each mechanism needs to reach a target error. Without -m: uniform, se and auto."""
    from jaxbandit.cli import output, parse

    problems = parse.problems(problem, reward_means, cost_means, reward_law, cost_law)
    mechanisms = [point for spec in mechanism or ["uniform", "se", "auto"] for point in parse.mechanism(spec).grid()]
    most = None if max_rounds is None else parse.count("--max-rounds", max_rounds)
    records: list[dict[str, Any]] = []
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
                workers=workers,
                progress=progress,
            )
            title = point.label or repr(point).removesuffix("()")
            records.append(({} if name is None else {"problem": name}) | {"mechanism": title} | asdict(needed))
        # An oracle is a yardstick: nobody who needs the experiment could run it.
        usable = [record for record in records[first:] if record["rounds"] and not record["oracle"]]
        if usable:
            cheapest = min(usable, key=lambda record: record["mean_spend"])
            cheapest["note"] = "; ".join(filter(None, ["recommended: it spends the least", cheapest["note"]]))
    output.write(records, form)
