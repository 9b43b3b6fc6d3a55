"""`jaxbandit regret`."""

import jaxbandit as jb
from jaxbandit.cli import options as o


def regret(
    budget: o.Budget = None,
    rounds: o.Rounds = None,
    problem: o.ProblemNames = None,
    reward_means: o.RewardMeans = None,
    cost_means: o.CostMeans = None,
    reward_law: o.RewardLaw = None,
    cost_law: o.CostLaw = None,
    mechanism: o.Mechanisms = None,
    trials: o.MaybeTrials = None,
    precision: o.Precision = None,
    baseline: o.Baseline = None,
    seed: o.Seed = 0,
    confidence: o.Confidence = 0.95,
    form: o.Format = o.Formats.table,
    plot: o.Plot = None,
    theory: o.Theory = False,
    progress: o.Progress = None,
    workers: o.Workers = None,
    chunk_size: o.ChunkSize = None,
) -> None:
    """How much reward each policy loses. Without -m: uniform, b-greedy, m-ucb, omega-ucb and bts."""
    from jaxbandit.cli import output, parse

    output.check_picture(plot, theory)
    result = jb.regret(
        parse.problems(problem, reward_means, cost_means, reward_law, cost_law),
        [parse.mechanism(spec) for spec in mechanism or o.BUDGETED],
        **parse.horizons(rounds, budget),
        **parse.effort(trials, precision),
        baseline=None if baseline is None else parse.mechanism(baseline),
        seed=seed,
        confidence=confidence,
        chunk_size=chunk_size,
        workers=workers,
        progress=progress,
    )
    output.show(result, form, plot, theory)
