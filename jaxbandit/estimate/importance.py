"""Errors far below 1/trials: simulate under a mixture of tilted problems, and weigh each failure.

Pilot trials fit the mixture. Fresh trials make the estimate, so that it is unbiased however the fit went.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from jaxbandit.engine.jobs import Job, make_jobs
from jaxbandit.estimate import mixture, plain
from jaxbandit.estimate.chunks import run_jobs
from jaxbandit.estimate.measures import Errors, Figures
from jaxbandit.estimate.settings import BATCH, SPARE_TRIALS, Settings
from jaxbandit.estimate.study import Study
from jaxbandit.estimate.tally import Tally, add, binades, moments, total, variance
from jaxbandit.problems.laws import Beta, Constant, Floats
from jaxbandit.problems.outcomes import Factor, factors, outcome_counts
from jaxbandit.problems.problem import Problem, check_costs
from jaxbandit.results import intervals
from jaxbandit.results.result import Result

MAX_ARMS = 64
_MAX_OUTCOMES = 200_000
_PILOTS, _PILOT_TRIALS, _PLAIN_TRIALS = 4, 4096, 2048
_LEAST_EFFECTIVE = 100


def check_supported(problem: Problem) -> None:
    check_costs(problem)
    laws = problem.reward, problem.cost
    if any(isinstance(law, Beta) for law in laws):
        raise ValueError("importance sampling cannot tilt a Beta law exactly; use method='plain', or a Discrete law")
    if all(isinstance(law, Constant) for law in laws):
        raise ValueError("importance sampling has nothing to tilt when reward and cost are both constant")
    if problem.arms > MAX_ARMS:
        raise ValueError(f"importance sampling needs a tilt for each rival, and takes at most {MAX_ARMS} arms")
    if problem.arms * max(outcome_counts(problem)) > _MAX_OUTCOMES:
        raise ValueError(f"importance sampling takes at most {_MAX_OUTCOMES:,} for arms x the most outcomes of an arm")


def estimate(study: Study, measure: Errors, settings: Settings) -> Result:
    if settings.executor is not None or settings.checkpoint is not None:
        raise ValueError("importance sampling runs here and at once; leave out executor and checkpoint")
    if study.baselines:
        raise ValueError("importance sampling gives each row its own trials, so they cannot be paired with a baseline")
    if study.jobs[0].top > 1:
        raise ValueError("importance sampling looks for one best arm; with top, use method='plain'")
    for job in study.jobs:
        check_supported(job.problem)
    settings, rows = replace(settings, batch=BATCH), list(range(len(study.rows)))
    # Pulls and spending are not rare events: some plain trials give those, and a safe upper limit.
    spare = range(SPARE_TRIALS, SPARE_TRIALS + _PLAIN_TRIALS)
    tallies, figures = plain.tally_rows(study, rows, measure, replace(settings, progress=False), spare), []
    for row, tally in zip(study.rows, tallies, strict=True):
        (job,) = make_jobs(row.problem, row.mechanism, study.kind, [row.horizon])
        figures.append(_row(job, measure, settings, tally))
    return study.result(measure, settings, figures, tallies)


def _row(job: Job, measure: Errors, settings: Settings, untilted: Tally) -> Figures:
    problem, correct = job.problem, job.problem.correct(measure.tolerance)
    counted = measure.figures(problem, untilted)
    if correct.all():
        exact = {"error": 0.0, "stderr": 0.0, "low": 0.0, "high": 0.0, "effective": 0.0, "reliable": True}
        return settings.judged(counted | exact, "error")
    parts = factors(problem)
    fitted, log_pilot, pilot_noise = _fit(
        job, parts, correct, (untilted["pulls"] / _PLAIN_TRIALS).astype(float), replace(settings, progress=False)
    )
    tilted = job.on(fitted.variants(problem, parts))

    def tally_of(job: Job, runs: Any, chunk: Any) -> Tally:
        failed = ~correct[runs.choice[0, 0]]
        # Relative to the pilots' estimate, the weights that matter fit in float32.
        weights = np.exp(np.minimum(fitted.log_weights(parts, _evidence(problem, runs, failed)) - log_pilot, 40))
        return {"weights": moments(weights), "losses": binades(weights * problem.losses[runs.choice[0, 0, failed]])}

    tally: Tally = {}
    tolerated = float((untilted["choices"] * correct) @ problem.losses) / _PLAIN_TRIALS
    for trials in settings.batches():
        ((more,),) = run_jobs([[tilted]], trials, settings, tally_of)
        tally, count, unit = add(tally, more) if tally else more, trials.stop, math.exp(log_pilot)
        first, *squares = map(total, tally["weights"])
        mean, stderr = float(first) / count, (variance(count, tally["weights"]) / count) ** 0.5
        effective = float(first**2 / sum(squares)) if sum(squares) else 0.0
        # Few failures carry the estimate; or the pilots found much more than these trials did; or it underflows.
        reliable = effective >= _LEAST_EFFECTIVE and 1 - mean <= 5 * math.hypot(stderr, pilot_noise) and unit > 1e-300
        low, high = intervals.student(unit * mean, unit * stderr, count, measure.confidence)
        interval = {"stderr": unit * stderr, "low": max(low, 0.0), "high": min(high, 1.0)}
        figures = settings.judged(
            counted
            | {"trials": count, "error": min(unit * mean, 1.0)}
            | (
                interval
                if reliable
                else {"stderr": math.nan, "low": 0.0, "high": max(counted["high"], min(unit * mean, 1.0))}
            )
            | {"simple_regret": tolerated + unit * float(total(tally["losses"])) / count}
            | {"effective": effective, "reliable": reliable},
            "error",
        )
        if reliable and figures.get("reached"):
            break
    return figures


def _fit(
    job: Job, parts: list[Factor], correct: np.ndarray, pulls: Floats, settings: Settings
) -> tuple[mixture.Mixture, float, float]:
    """The fitted mixture, and the log of the pilots' own estimate with its relative standard error."""
    problem = job.problem
    tried, found = [mixture.first_guess(problem, parts, correct, pulls)], []

    def failures(job: Job, runs: Any, chunk: Any) -> Any:
        failed = ~correct[runs.choice[0, 0]]
        return {"found": [(chunk["first"], _evidence(problem, runs, failed), runs.choice[0, 0, failed])]}

    for pilot in range(_PILOTS):
        first = SPARE_TRIALS + _PLAIN_TRIALS + pilot * _PILOT_TRIALS
        tilted = job.on(tried[-1].variants(problem, parts))
        ((tally,),) = run_jobs([[tilted]], range(first, first + _PILOT_TRIALS), settings, failures)
        found += sorted(tally["found"], key=lambda chunk: chunk[0])
        evidence, named = (np.concatenate([chunk[part] for chunk in found]) for part in (1, 2))
        if not len(evidence):
            return tried[0], 0.0, math.inf
        # Weigh every failure so far as a draw from the average of the mixtures tried.
        log_weights = math.log(len(tried)) - special.logsumexp(
            [-one.log_weights(parts, evidence) for one in tried], axis=0
        )
        tried.append(mixture.fit(tried[-1], parts, evidence, named, log_weights, _PILOT_TRIALS))
    log_sum = special.logsumexp(log_weights)
    return (
        tried[-1],
        log_sum - math.log(_PILOTS * _PILOT_TRIALS),
        math.exp(special.logsumexp(2 * log_weights) / 2 - log_sum),
    )


def _evidence(problem: Problem, runs: Any, failed: np.ndarray) -> Floats:
    """[failures, 3, K]"""
    sums = np.stack([runs.reward_sum[0, 0].T[failed], runs.cost_sum[0, 0].T[failed], runs.pulls[0, 0].T[failed]], 1)
    return sums / np.array([[problem.reward.scale], [problem.cost.scale], [1]])
