"""`regret`: how much reward a policy loses."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxbandit.engine.jobs import Job
from jaxbandit.estimate.chunks import Settings, run_jobs
from jaxbandit.estimate.study import plan_study
from jaxbandit.estimate.tally import Tally, basics, binades, moments, total, variance
from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.problems.problem import Problem, check_costs
from jaxbandit.results.intervals import averaged, check_confidence
from jaxbandit.results.result import Result


def regret(
    problem: Problem | Mapping[str, Problem],
    mechanisms: Mechanism | Sequence[Mechanism],
    *,
    budget: Any = None,
    rounds: Any = None,
    trials: int = 10_000,
    seed: int = 0,
    confidence: float = 0.95,
    chunk_size: int | None = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> Result:
    """Estimate each mechanism's pseudo-regret by the time that `budget` is spent, or after `rounds` pulls.

    That is the sum, over all pulls made, of the reward that the arm's mean cost would earn at the best ratio, less
    the arm's mean reward. The rows and the other options are those of `error_probability`.

    >>> import jaxbandit as jb
    >>> problem = jb.Problem(jb.Bernoulli([0.5, 0.25]))
    >>> regret(problem, jb.Uniform(), budget=[10, 100], trials=10).table.regret.tolist()
    [1.25, 12.5]
    """
    settings, confidence = Settings.checked(trials, seed, chunk_size, workers, progress), check_confidence(confidence)
    study, trials = plan_study(problem, mechanisms, rounds, budget), settings.trials
    for job in study.jobs:
        check_costs(job.problem)
    figures, tallies = [], study.by_row(run_jobs(study.jobs, settings, _tally))
    for row, tally in zip(study.rows, tallies, strict=True):
        shortfalls, pulls = row.problem.shortfalls, (tally["pulls"] / trials).astype(float)
        stderr = float(shortfalls.max()) * (variance(tally["regret"], trials) / trials) ** 0.5
        figures.append(
            {"trials": trials}
            | averaged("regret", float(pulls @ shortfalls), stderr, trials, confidence)
            | {"mean_reward": float(total(tally["reward"])) / trials, "mean_rounds": tally["pulls"].sum() / trials}
        )
    return study.result("regret", figures, tallies, seed=settings.seed, confidence=confidence)


def _tally(job: Job, runs: Any) -> Tally:
    shortfalls = job.problem.shortfalls
    # In units of the worst pull, so that the squares fit; an arm at a time, so that the order of adding is fixed.
    weights = shortfalls / (shortfalls.max() or 1)
    regrets: Any = sum(weight * runs.pulls[:, :, arm] for arm, weight in enumerate(weights))
    return basics(runs) | {"regret": moments(regrets), "reward": binades(runs.reward_sum.sum(2, dtype=np.float64))}
