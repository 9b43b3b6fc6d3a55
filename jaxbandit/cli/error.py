"""`jaxbandit error`."""

import math

import jaxbandit as jb
from jaxbandit.cli import options as o


def error(
    rounds: o.Rounds = None,
    budget: o.Budget = None,
    problem: o.ProblemNames = None,
    reward_means: o.RewardMeans = None,
    cost_means: o.CostMeans = None,
    reward_law: o.RewardLaw = None,
    cost_law: o.CostLaw = None,
    mechanism: o.Mechanisms = None,
    trials: o.MaybeTrials = None,
    precision: o.Precision = None,
    baseline: o.Baseline = None,
    top: o.Top = None,
    method: o.Method = "plain",
    seed: o.Seed = 0,
    tolerance: o.Tolerance = 0.0,
    confidence: o.Confidence = 0.95,
    form: o.Format = o.Formats.table,
    plot: o.Plot = None,
    theory: o.Theory = False,
    progress: o.Progress = None,
    workers: o.Workers = None,
    chunk_size: o.ChunkSize = None,
) -> None:
    """How often each mechanism misses the arm with the best reward per cost. Without -m: uniform, se, auto and rcb."""
    from jaxbandit.cli import output, parse
    from jaxbandit.problems.hardness import hardness

    output.check_picture(plot, theory)
    problems = parse.problems(problem, reward_means, cost_means, reward_law, cost_law)
    standard = o.BUDGETED if budget else ["uniform", "se", "auto", "rcb"]
    standard = standard if top in (None, 1) else ["uniform"] if budget else ["uniform", "sar"]
    mechanisms = [parse.mechanism(spec) for spec in mechanism or standard]
    if "rcb" in standard and not mechanism and isinstance(problems, jb.Problem) and math.isinf(hardness(problems).h1):
        mechanisms.pop()
        output.say("RCB is left out: its eta needs a finite H1, and this problem has none. Try -m rcb:alpha=1")
    result = jb.error_probability(
        problems,
        mechanisms,
        **parse.horizons(rounds, budget),
        **parse.effort(trials, precision),
        baseline=None if baseline is None else parse.mechanism(baseline),
        top=top,
        method=method,
        seed=seed,
        tolerance=tolerance,
        confidence=confidence,
        chunk_size=chunk_size,
        workers=workers,
        progress=progress,
    )
    output.show(result, form, plot, theory)
