"""A study's rows, and the jobs that fill them. Every mistake in them is raised here, before any work."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
import scipy

import jaxbandit
from jaxbandit import checks
from jaxbandit.estimate.measures import Figures, Measure, stopping
from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.problems.problem import Problem, check_problem
from jaxbandit.results.result import Result, Row
from jaxbandit.runtime.jobs import Job, check_horizons, check_mechanism, check_top, make_jobs
from jaxbandit.runtime.ledger import Tally
from jaxbandit.runtime.settings import Settings


class Study(NamedTuple):
    kind: str  # of horizon
    rows: list[Row]
    jobs: list[Job]
    places: list[tuple[int, int, int]]
    """For each row: its job, and its value and horizon in that job's output."""

    baselines: list[tuple[list[int], list[int]]]
    """If there is a baseline, for each problem: the baseline's jobs, and the other jobs."""

    baseline: Mechanism | None

    def baseline_rows(self) -> list[int]:
        """For each row, the baseline's row on the same problem and horizon. Empty if there is no baseline."""
        if self.baseline is None:
            return []
        keys = [(row.problem_name, row.horizon) for row in self.rows]
        found = {keys[number]: number for number, row in enumerate(self.rows) if row.mechanism == self.baseline}
        return [found[key] for key in keys]

    def result(self, measure: Measure, settings: Settings, figures: list[Figures], tallies: list[Tally]) -> Result:
        if any(job.may_stop for job in self.jobs):
            figures = [
                one | stopping.figures(self.jobs[job], row.horizon, tally)
                for one, row, tally, (job, _, _) in zip(figures, self.rows, tallies, self.places, strict=True)
            ]
        made_with = {module.__name__: module.__version__ for module in (jaxbandit, jax, np, scipy)}
        made_with["device"] = settings.devices[0].device_kind if settings.executor is None else "those of an executor"
        details = settings.seed, measure.confidence, measure.tolerance, self.jobs[0].top, made_with
        return Result(measure.name, self.kind, self.rows, figures, tallies, *details)


def plan_study(
    problem: Problem | Mapping[str, Problem],
    mechanisms: Any,
    rounds: Any,
    budget: Any,
    baseline: Any = None,
    top: Any = None,
) -> Study:
    named = {str(name): one for name, one in problem.items()} if isinstance(problem, Mapping) else {None: problem}
    if not named:
        raise ValueError("the dict of problems is empty; give at least one")
    problems = {name: check_problem(one) for name, one in named.items()}
    mechanisms = [check_mechanism(one) for one in checks.as_list("mechanisms", mechanisms)]
    if baseline is not None:
        baseline = _baseline(baseline, mechanisms)
        mechanisms = mechanisms if any(baseline in one.grid() for one in mechanisms) else [baseline, *mechanisms]
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(mechanisms)):
        raise TypeError("the estimators cannot take traced hyperparameters; use jb.simulate inside jit or vmap")
    (kind, horizons), top = check_horizons(rounds, budget), check_top(top, mechanisms)
    points = sum(math.prod(map(len, mechanism.swept.values())) for mechanism in mechanisms)
    if (size := len(problems) * points * len(horizons)) > checks.MAX_ROWS:
        raise ValueError(f"the study would have {size:,} rows, and the limit is {checks.MAX_ROWS:,}; split it up")
    study = Study(kind, [], [], [], [], baseline)
    for name, one in problems.items():
        start, base = len(study.jobs), []
        for mechanism in mechanisms:
            places = {}
            for job in _jobs(name, one, mechanism, kind, horizons, top):
                for v, h in np.ndindex(len(job.points), len(job.horizons)):
                    places[job.points[v], job.horizons[h]] = len(study.jobs), v, h
                base += [len(study.jobs)] * (mechanism == baseline)
                study.jobs.append(job)
            for number, point in enumerate(mechanism.grid()):
                study.rows.extend(Row(name, one, point, n) for n in horizons)
                study.places.extend(places[number, n] for n in horizons)
        if baseline is not None:
            end = len(study.jobs)
            if not base:  # It is one value of a sweep, so it runs once more by itself.
                study.jobs.extend(_jobs(name, one, baseline, kind, horizons, top))
            others = [number for number in range(start, end) if number not in base]
            study.baselines.append((base or list(range(end, len(study.jobs))), others))
    return study


def _baseline(baseline: Any, mechanisms: list[Mechanism]) -> Mechanism:
    if isinstance(baseline, str):
        label = checks.look_up("baseline", baseline, {one.name: one.name for one in mechanisms})
        baseline, *others = (one for one in mechanisms if one.name == label)
        if others:
            raise ValueError(f"several mechanisms are named {label!r}; give the baseline itself, or a label of its own")
    if check_mechanism(baseline).swept:
        raise ValueError(f"the baseline must be one value, not the sweep {baseline!r}")
    return baseline


def _jobs(name: str | None, *arguments: Any) -> list[Job]:
    try:
        return make_jobs(*arguments)
    except ValueError as error:
        raise error if name is None else ValueError(f"problem {name!r}: {error}") from None
