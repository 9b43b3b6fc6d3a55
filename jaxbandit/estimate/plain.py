"""Plain Monte Carlo: a study's rows, each from the same trials."""

from functools import partial
from typing import Any

import numpy as np

from jaxbandit.estimate.checkpoints.checkpoint import ledger_for
from jaxbandit.estimate.measures import Figures, Measure, stopping
from jaxbandit.estimate.study import Study
from jaxbandit.estimate.tally import moments
from jaxbandit.results.result import Result
from jaxbandit.runtime.chunks import run_jobs
from jaxbandit.runtime.jobs import Job
from jaxbandit.runtime.ledger import Tally, add
from jaxbandit.runtime.remote import run_remotely
from jaxbandit.runtime.settings import Settings


def estimate(study: Study, measure: Measure, settings: Settings) -> Result:
    """With a precision, each row stops at the first checkpoint where it has it, whatever the other rows do."""
    tallies, figures, rows = dict[int, Tally](), dict[int, Figures](), list(range(len(study.rows)))
    for trials in settings.batches():
        for row, tally in zip(rows, tally_rows(study, rows, measure, settings, trials), strict=True):
            tallies[row] = tally = add(tallies[row], tally) if row in tallies else tally
            figures[row] = settings.judged(measure.row_figures(study.rows[row], study.kind, tally), measure.name)
            if settings.precision and study.rows[row].problem.correct(measure.tolerance).all():
                figures[row]["reached"] = True  # No arm is wrong, so more trials would tell nothing.
        if not (rows := [row for row in rows if not figures[row].get("reached", True)]):
            break
    for row, base in enumerate(study.baseline_rows()):
        difference = measure.difference(study.rows[row], study.kind, tallies[row], study.rows[base], tallies[base])
        figures[row] |= dict.fromkeys(difference, 0.0) if row == base else difference
    return study.result(measure, settings, list(figures.values()), list(tallies.values()))


def tally_rows(study: Study, rows: list[int], measure: Measure, settings: Settings, trials: range) -> list[Tally]:
    """The tallies of some rows over a range of trial numbers."""
    for job in study.jobs:
        measure.check(job)
    wanted = dict.fromkeys(study.places[row][0] for row in rows)
    groups = [[number] for number in wanted]
    if study.baselines:
        # A problem's jobs run together on each chunk, its baseline's first, so that trials can be paired.
        groups = [[*base, *(job for job in others if job in wanted)] for base, others in study.baselines]
        groups = [group for group in groups if wanted.keys() & set(group)]

    jobs, tally_of = (
        [[study.jobs[number] for number in group] for group in groups],
        partial(_tally, measure, bool(study.baselines)),
    )
    details = {
        "seeds": settings.seed,
        "kinds of estimate": [measure.name, measure.tolerance, study.kind, bool(study.baselines)],
    }
    with ledger_for(settings.checkpoint, jobs, details, trials.stop) as ledger:
        (run_jobs if settings.executor is None else run_remotely)(jobs, trials, settings, tally_of, ledger)
    by_job = {
        number: tally for pair in zip(groups, ledger.tallies, strict=True) for number, tally in zip(*pair, strict=True)
    }
    return [{name: array[v, h] for name, array in by_job[job].items()} for job, v, h in (study.places[r] for r in rows)]


def _tally(measure: Measure, paired: bool, job: Job, runs: Any, notes: dict[Any, Any]) -> Tally:
    tally = measure.tally(job.problem, runs) | (stopping.tally(job, runs) if job.may_stop else {})
    if not paired:
        return tally
    values = measure.values(job.problem, runs)
    base = np.stack([notes.setdefault(horizon, values[0, h]) for h, horizon in enumerate(job.horizons)])
    return tally | {"above": moments(np.maximum(values - base, 0)), "below": moments(np.maximum(base - values, 0))}
