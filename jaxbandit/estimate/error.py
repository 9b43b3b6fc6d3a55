"""`error_probability`: how often a mechanism misses the best arm."""

from collections.abc import Mapping, Sequence
from typing import Any

from jaxbandit.estimate.chunks import Settings, run_jobs
from jaxbandit.estimate.study import plan_study
from jaxbandit.estimate.tally import total
from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.problems.problem import Problem, check_tolerance
from jaxbandit.results.intervals import check_confidence, counted
from jaxbandit.results.result import Result


def error_probability(
    problem: Problem | Mapping[str, Problem],
    mechanisms: Mechanism | Sequence[Mechanism],
    *,
    rounds: Any,
    trials: int = 10_000,
    seed: int = 0,
    tolerance: float = 0.0,
    confidence: float = 0.95,
    chunk_size: int | None = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> Result:
    """Estimate how often each mechanism, after `rounds` pulls, names an arm whose ratio is not the best.

    There is a row for each problem, mechanism, hyperparameter value and horizon, in the order given. `tolerance`
    also accepts an arm within that share of the best ratio. `chunk_size` and `workers` change no figure.

    >>> import jaxbandit as jb
    >>> result = error_probability(jb.catalog.xia2016(), jb.Uniform(), rounds=[1_000, 10_000], trials=10**6)
    >>> result.table.error.round(2).tolist()
    [0.57, 0.31]
    """
    settings = Settings.checked(trials, seed, chunk_size, workers, progress)
    tolerance, confidence = check_tolerance(tolerance), check_confidence(confidence)
    study = plan_study(problem, mechanisms, rounds)
    tallies, trials = run_jobs(study.jobs, settings), settings.trials
    figures, pulls, choices = [], [], []
    for row, (job, *place) in zip(study.rows, study.places, strict=True):
        chosen, pulled, spend = (array[*place] for array in tallies[job])
        figures.append(
            {"trials": trials}
            | counted(int(chosen[~row.problem.correct(tolerance)].sum()), trials, confidence)
            | {"simple_regret": float(chosen @ row.problem.losses) / trials, "mean_spend": total(spend) / trials}
        )
        pulls.append((pulled / trials).astype(float))
        choices.append(chosen / trials)
    return Result(study.rows, figures, pulls, choices, seed=settings.seed, confidence=confidence, tolerance=tolerance)
