"""Plain Monte Carlo: a study's rows, each from the same trials."""

from typing import Any

import numpy as np

from jaxbandit.engine.jobs import Job
from jaxbandit.estimate.chunks import run_jobs
from jaxbandit.estimate.measures import Figures, Measure
from jaxbandit.estimate.settings import Settings
from jaxbandit.estimate.study import Study
from jaxbandit.estimate.tally import Tally, add, moments
from jaxbandit.problems.problem import check_costs
from jaxbandit.results.result import Result


def estimate(study: Study, measure: Measure, settings: Settings) -> Result:
    """With a precision, each row stops at the first checkpoint where it has it, whatever the other rows do."""
    tallies, figures, rows = dict[int, Tally](), dict[int, Figures](), list(range(len(study.rows)))
    for trials in settings.batches():
        for row, tally in zip(rows, tally_rows(study, rows, measure, settings, trials), strict=True):
            tallies[row] = tally = add(tallies[row], tally) if row in tallies else tally
            problem = study.rows[row].problem
            figures[row] = settings.judged(measure.figures(problem, tally), measure.name)
            if settings.precision and measure.name == "error" and problem.correct(measure.tolerance).all():
                figures[row]["reached"] = True  # No arm is wrong, so more trials would tell nothing.
            if study.baselines:
                figures[row] |= measure.difference(problem, tally)
        if not (rows := [row for row in rows if not figures[row].get("reached", True)]):
            break
    return study.result(measure, settings, list(figures.values()), list(tallies.values()))


def tally_rows(study: Study, rows: list[int], measure: Measure, settings: Settings, trials: range) -> list[Tally]:
    """The tallies of some rows over a range of trial numbers."""
    if measure.name == "regret":
        for job in study.jobs:
            check_costs(job.problem)
    wanted = dict.fromkeys(study.places[row][0] for row in rows)
    groups = [[number] for number in wanted]
    if study.baselines:
        # A problem's jobs run together on each chunk, its baseline's first, so that trials can be paired.
        groups = [[*base, *(job for job in others if job in wanted)] for base, others in study.baselines]
        groups = [group for group in groups if wanted.keys() & set(group)]

    def tally_of(job: Job, runs: Any, chunk: dict[Any, Any]) -> Tally:
        tally = measure.tally(job.problem, runs)
        if not study.baselines:
            return tally
        values = measure.values(job.problem, runs)
        base = np.stack([chunk.setdefault(horizon, values[0, h]) for h, horizon in enumerate(job.horizons)])
        return tally | {"above": moments(np.maximum(values - base, 0)), "below": moments(np.maximum(base - values, 0))}

    done = run_jobs([[study.jobs[number] for number in group] for group in groups], trials, settings, tally_of)
    by_job = {number: tally for pair in zip(groups, done, strict=True) for number, tally in zip(*pair, strict=True)}
    return [{name: array[v, h] for name, array in by_job[job].items()} for job, v, h in (study.places[r] for r in rows)]
