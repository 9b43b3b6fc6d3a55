"""`error_probability`: how often a mechanism misses the best arm."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxbandit.engine.jobs import Job
from jaxbandit.estimate.chunks import Settings, run_jobs
from jaxbandit.estimate.study import plan_study
from jaxbandit.estimate.tally import Tally, basics, binades, total
from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.problems.problem import Problem, check_tolerance
from jaxbandit.results.intervals import check_confidence, counted
from jaxbandit.results.result import Result


def error_probability(
    problem: Problem | Mapping[str, Problem],
    mechanisms: Mechanism | Sequence[Mechanism],
    *,
    rounds: Any = None,
    budget: Any = None,
    trials: int = 10_000,
    seed: int = 0,
    tolerance: float = 0.0,
    confidence: float = 0.95,
    chunk_size: int | None = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> Result:
    """Estimate how often each mechanism, after `rounds` pulls or spending `budget`, names an arm that is not the best.

    There is a row for each problem, mechanism, hyperparameter value and horizon, in the order given. `tolerance`
    also accepts an arm within that share of the best ratio. `chunk_size` and `workers` change no figure.

    >>> import jaxbandit as jb
    >>> result = error_probability(jb.catalog.xia2016(), jb.Uniform(), rounds=[1_000, 10_000], trials=10**6)
    >>> result.table.error.round(2).tolist()
    [0.57, 0.31]
    """
    settings = Settings.checked(trials, seed, chunk_size, workers, progress)
    tolerance, confidence = check_tolerance(tolerance), check_confidence(confidence)
    study, trials = plan_study(problem, mechanisms, rounds, budget), settings.trials
    tallies = study.by_row(run_jobs(study.jobs, settings, _tally))
    figures = [
        {"trials": trials}
        | counted(int(tally["choices"][~row.problem.correct(tolerance)].sum()), trials, confidence)
        | {"simple_regret": float(tally["choices"] @ row.problem.losses) / trials}
        | {"mean_spend": float(total(tally["spend"])) / trials}
        for row, tally in zip(study.rows, tallies, strict=True)
    ]
    return study.result("error", figures, tallies, seed=settings.seed, confidence=confidence, tolerance=tolerance)


def _tally(job: Job, runs: Any) -> Tally:
    return basics(runs) | {"spend": binades(runs.cost_sum.sum(2, dtype=np.float64))}
