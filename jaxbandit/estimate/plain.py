"""Plain Monte Carlo: a study's rows, each from the same trials."""

from functools import partial

import numpy as np

from jaxbandit.estimate.checkpoints.checkpoint import ledger_for
from jaxbandit.estimate.measures import stopping
from jaxbandit.estimate.measures.base import Estimate, Figures, Measure, paired_tally
from jaxbandit.estimate.study import Study
from jaxbandit.estimate.tally import common_tally
from jaxbandit.results.result import Result
from jaxbandit.runtime.jobs import Job
from jaxbandit.runtime.settings import Settings
from jaxbandit.runtime.workers.chunks import run_jobs
from jaxbandit.runtime.workers.ledger import Tally, add
from jaxbandit.runtime.workers.parcels import Notes
from jaxbandit.runtime.workers.remote import run_remotely
from jaxbandit.scan.runs import HostRuns


def estimate(study: Study, measure: Measure, settings: Settings) -> Result:
    """The result of a study that has passed `Study.check`.

    With a precision, each row stops after the first batch that gives it that, whatever the other rows do.
    """
    estimates, figures = dict[int, Estimate](), dict[int, Figures]()
    unfinished = list(range(len(study.rows)))
    for trials in settings.batches():
        for number, more in zip(unfinished, tally_rows(study, unfinished, measure, settings, trials), strict=True):
            row = study.rows[number]
            tally = add(estimates[number].tally, more) if number in estimates else more
            estimates[number] = measure.estimate(row, study.kind, tally)
            figures[number] = settings.judged(estimates[number].figures, measure.name)
            if settings.precision and measure.is_certain(row.problem):
                figures[number]["reached"] = True
        unfinished = [number for number in unfinished if not figures[number].get("reached", True)]
        if not unfinished:
            break
    for number, base in enumerate(study.baseline_rows()):
        difference = measure.difference(estimates[number], estimates[base])
        figures[number] |= dict.fromkeys(difference, 0.0) if number == base else difference
    return study.result(measure, settings, list(figures.values()), [one.tally for one in estimates.values()])


def tally_rows(study: Study, rows: list[int], measure: Measure, settings: Settings, trials: range) -> list[Tally]:
    """The tallies of some rows over a range of trial numbers."""
    places, is_paired = [study.places[row] for row in rows], bool(study.pairings)
    groups = _groups(study, list(dict.fromkeys(place.job for place in places)))
    jobs = [[study.jobs[number] for number in group] for group in groups]
    details = {"seeds": settings.seed, "kinds of estimate": [measure.name, measure.tolerance, study.kind, is_paired]}
    run = run_jobs if settings.executor is None else run_remotely
    with ledger_for(settings.checkpoint, jobs, details, trials.stop) as ledger:
        run(jobs, trials, settings, partial(_tally, measure, is_paired), ledger)
    by_job: dict[int, Tally] = {}
    for group, tallies in zip(groups, ledger.tallies, strict=True):
        by_job.update(zip(group, tallies, strict=True))
    return [{name: array[v, h] for name, array in by_job[job].items()} for job, v, h in places]


def _groups(study: Study, jobs: list[int]) -> list[list[int]]:
    """The jobs that run together on each chunk. A problem's baseline goes first, so that trials can be paired."""
    if not study.pairings:
        return [[job] for job in jobs]
    wanted = set(jobs)
    groups = [[*baseline, *(job for job in others if job in wanted)] for baseline, others in study.pairings]
    return [group for group in groups if wanted.intersection(group)]


def _tally(measure: Measure, is_paired: bool, job: Job, runs: HostRuns, notes: Notes) -> Tally:
    """The baseline runs first on a chunk, and leaves its values [trials] in the chunk's `notes`, by horizon."""
    tally = common_tally(runs) | measure.tally(job.problem, runs)
    if job.may_stop:
        tally |= stopping.tally(job, runs)
    if is_paired:
        values = measure.values(job.problem, runs)
        baseline = np.stack(
            [notes.by_horizon.setdefault(horizon, values[0, h]) for h, horizon in enumerate(job.horizons)]
        )
        tally |= paired_tally(values - baseline)
    return tally
