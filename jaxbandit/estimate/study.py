"""A study's rows, and the jobs that fill them. Every mistake in them is raised here, before any work."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxbandit import checks
from jaxbandit.engine.jobs import Job, check_horizons, check_mechanism, make_jobs
from jaxbandit.estimate.tally import Tally
from jaxbandit.problems.problem import Problem, check_problem
from jaxbandit.results.result import Result, Row, padded


class Study(NamedTuple):
    kind: str  # of horizon
    rows: list[Row]
    jobs: list[Job]
    places: list[tuple[int, int, int]]
    """For each row: its job, and its value and horizon in that job's output."""

    def by_row(self, tallies: list[Tally]) -> list[Tally]:
        return [{name: array[v, h] for name, array in tallies[job].items()} for job, v, h in self.places]

    def result(self, measure: str, figures: list[dict[str, Any]], tallies: list[Tally], **options: Any) -> Result:
        pulls, choices = (
            padded([tally[name] / one["trials"] for tally, one in zip(tallies, figures, strict=True)])
            for name in ("pulls", "choices")
        )
        return Result(measure, self.kind, self.rows, figures, pulls, choices, **options)


def plan_study(problem: Problem | Mapping[str, Problem], mechanisms: Any, rounds: Any, budget: Any) -> Study:
    named = {str(name): one for name, one in problem.items()} if isinstance(problem, Mapping) else {None: problem}
    if not named:
        raise ValueError("the dict of problems is empty; give at least one")
    problems = {name: check_problem(one) for name, one in named.items()}
    mechanisms = [check_mechanism(one) for one in checks.as_list("mechanisms", mechanisms)]
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(mechanisms)):
        raise TypeError("the estimators cannot take traced hyperparameters; use jb.simulate inside jit or vmap")
    kind, horizons = check_horizons(rounds, budget)
    points = sum(math.prod(map(len, mechanism.swept.values())) for mechanism in mechanisms)
    if (size := len(problems) * points * len(horizons)) > checks.MAX_ROWS:
        raise ValueError(f"the study would have {size:,} rows, and the limit is {checks.MAX_ROWS:,}; split it up")
    study = Study(kind, [], [], [])
    for name, one in problems.items():
        for mechanism in mechanisms:
            places = {}
            for job in _jobs(name, one, mechanism, kind, horizons):
                for v, h in np.ndindex(len(job.points), len(job.horizons)):
                    places[job.points[v], job.horizons[h]] = len(study.jobs), v, h
                study.jobs.append(job)
            for number, point in enumerate(mechanism.grid()):
                study.rows.extend(Row(name, one, point, n) for n in horizons)
                study.places.extend(places[number, n] for n in horizons)
    return study


def _jobs(name: str | None, *arguments: Any) -> list[Job]:
    try:
        return make_jobs(*arguments)
    except ValueError as error:
        raise error if name is None else ValueError(f"problem {name!r}: {error}") from None
