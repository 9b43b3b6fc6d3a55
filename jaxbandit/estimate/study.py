"""A study's rows, and the jobs that fill them. Every mistake in them is raised here, before any work."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np
import scipy
from numpy.typing import ArrayLike

from jaxbandit import checks, version
from jaxbandit.estimate.checkpoints.identity import identities
from jaxbandit.estimate.measures import stopping
from jaxbandit.estimate.measures.base import Figures, Measure
from jaxbandit.mechanisms.base import Mechanism, check_mechanism_type
from jaxbandit.mechanisms.stats import Sureness
from jaxbandit.problems.problem import Problem, check_problem
from jaxbandit.results.provenance import Provenance, Span
from jaxbandit.results.result import Result, Row
from jaxbandit.runtime.jobs import Job, make_jobs
from jaxbandit.runtime.selection import check_driver
from jaxbandit.runtime.settings import Settings
from jaxbandit.runtime.workers.ledger import Tally
from jaxbandit.scan.stopping import check_horizons
from jaxbandit.scan.trial import check_top

type Horizons = ArrayLike | Mapping[str, ArrayLike]
"""A horizon or a list of them; or for a dict of problems, one of those for each name."""

# A message lists this many of the problems' names at most.
_NAMES_SHOWN = 8


class Place(NamedTuple):
    """Where a row's tally is: the number of its job, and its place along that job's axes V and H."""

    job: int
    value: int
    horizon: int


class Pairing(NamedTuple):
    """The numbers of one problem's jobs, in a study with a baseline."""

    baseline: list[int]
    others: list[int]


class Study(NamedTuple):
    kind: str  # of horizon: "rounds" or "budget"
    rows: list[Row]
    jobs: list[Job]
    places: list[Place]  # one for each row
    pairings: list[Pairing]  # one for each problem, or none if there is no baseline
    baseline: Mechanism | None
    driver: str  # as asked for: "auto" or "scan"
    sureness: Sureness | None = None  # if its trials stop when they are sure

    def check(self, measure: Measure) -> None:
        """Raise whatever the measure refuses."""
        for job in self.jobs:
            measure.check(job)

    def baseline_rows(self) -> list[int]:
        """For each row, the baseline's row on the same problem and horizon. Empty if there is no baseline."""
        if self.baseline is None:
            return []
        keys = [(row.problem_name, row.horizon) for row in self.rows]
        found = {keys[number]: number for number, row in enumerate(self.rows) if row.mechanism == self.baseline}
        return [found[key] for key in keys]

    def groups(self, jobs: list[int]) -> list[list[int]]:
        """The jobs that run together on each chunk. A problem's baseline goes first, so that trials can be paired."""
        if not self.pairings:
            return [[job] for job in jobs]
        wanted = set(jobs)
        groups = [[*baseline, *(job for job in others if job in wanted)] for baseline, others in self.pairings]
        return [group for group in groups if wanted.intersection(group)]

    def result(
        self, measure: Measure, settings: Settings, figures: list[Figures], tallies: list[Tally], devices: set[str]
    ) -> Result:
        if any(job.may_stop for job in self.jobs):
            figures = [
                one | stopping.figures(self.kind, self.jobs[place.job].may_stop, row.horizon, tally)
                for one, row, tally, place in zip(figures, self.rows, tallies, self.places, strict=True)
            ]
        blank = self.blank_result(measure, settings, [int(one["trials"]) for one in figures])
        made_with = blank.made_with | {"device": " and ".join(sorted(devices))}
        return replace(blank, figures=figures, tallies=tallies, made_with=made_with)

    def blank_result(self, measure: Measure, settings: Settings, trials: list[int] | None = None) -> Result:
        """With no figures or tallies yet. Each row is to hold the first `trials` of the seed, or so far has none."""
        own, rows = identities((self.jobs[job], v, h) for job, v, h in self.places), list[Row]()
        baselines = self.baseline_rows()
        for number, row in enumerate(self.rows):
            asked, baseline = (
                trials[number] if trials else settings.trials,
                own[baselines[number]] if baselines else None,
            )
            spans = (Span(settings.seed, 0, asked),) if trials else ()
            rows.append(row._replace(provenance=Provenance(spans, asked, version.__version__, own[number], baseline)))
        made_with = {"jaxbandit": version.__version__} | {one.__name__: one.__version__ for one in (jax, np, scipy)}
        details = settings.seed, measure.confidence, measure.tolerance, self.jobs[0].top, made_with
        return Result(
            measure.name, self.kind, rows, [{} for _ in rows], [{} for _ in rows], *details, self.jobs[0].delta
        )


def plan_study(
    problem: Problem | Mapping[str, Problem],
    mechanisms: Mechanism | Sequence[Mechanism],
    rounds: Horizons | None,
    budget: Horizons | None,
    baseline: Mechanism | str | None = None,
    top: int | None = None,
    driver: str = "auto",
    sureness: Sureness | None = None,
) -> Study:
    named = {str(name): one for name, one in problem.items()} if isinstance(problem, Mapping) else {None: problem}
    if not named:
        raise ValueError("the dict of problems is empty; give at least one")
    if isinstance(problem, Mapping) and len(named) < len(problem):
        raise ValueError("two problems' names are the same as text, like 1 and '1'; give each its own name")
    problems = {name: check_problem(one) for name, one in named.items()}
    mechanisms = [check_mechanism_type(one) for one in checks.as_list("mechanisms", mechanisms)]
    if baseline is not None:
        baseline = _baseline(baseline, mechanisms)
        mechanisms = mechanisms if any(baseline in one.grid() for one in mechanisms) else [baseline, *mechanisms]
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(mechanisms)):
        raise TypeError("the estimators cannot take traced hyperparameters; use jb.simulate inside jit or vmap")
    (kind, horizons), top = _horizons(list(problems), rounds, budget), check_top(top, mechanisms)
    points = sum(math.prod(map(len, mechanism.swept.values())) for mechanism in mechanisms)
    if (size := points * sum(map(len, horizons.values()))) > checks.MAX_ROWS:
        raise ValueError(f"the study would have {size:,} rows, and the limit is {checks.MAX_ROWS:,}; split it up")
    study = Study(kind, [], [], [], [], baseline, check_driver(driver), sureness)
    token = object()
    for name, one in problems.items():
        with _blaming(name):
            _add_problem(study, name, one, mechanisms, horizons[name], top, token)
    return study


def _horizons(
    names: list[str | None], rounds: Horizons | None, budget: Horizons | None
) -> tuple[str, dict[str | None, list[float]]]:
    """The kind of horizon that was given, and each problem's values."""
    kind, given = ("rounds", rounds) if budget is None else ("budget", budget)
    if not isinstance(given, Mapping) or (rounds is not None and budget is not None):
        kind, shared = check_horizons(rounds, budget)
        return kind, dict.fromkeys(names, shared)
    if names == [None]:
        raise TypeError(f"a dict for {kind} goes with a dict of problems; for one problem, give a number or a list")
    by_name: dict[str | None, ArrayLike] = {str(name): value for name, value in given.items()}
    horizons: dict[str | None, list[float]] = {name: [] for name in names}
    if unknown := [name for name in by_name if name not in horizons]:
        raise ValueError(f"{kind} names {_listed(unknown)}, but the problems are {_listed(names)}")
    if missing := [name for name in names if by_name.get(name) is None]:
        raise ValueError(f"{kind} has no horizon for {_listed(missing)}; give one for every problem")
    for name, own in by_name.items():
        with _blaming(name):
            horizons[name] = (check_horizons(own, None) if budget is None else check_horizons(None, own))[1]
    return kind, horizons


def _listed(names: Sequence[str | None]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" * (len(names) > _NAMES_SHOWN)
    return ", ".join(map(repr, names[:_NAMES_SHOWN])) + more


@contextmanager
def _blaming(name: str | None) -> Iterator[None]:
    """A mistake's message names the problem, if that is one of a dict."""
    try:
        yield
    except ValueError as error:
        if name is None:
            raise
        raise ValueError(f"problem {name!r}: {error}") from None


def _add_problem(
    study: Study,
    name: str | None,
    problem: Problem,
    mechanisms: list[Mechanism],
    horizons: list[float],
    top: int,
    token: object,
) -> None:
    def add_jobs(mechanism: Mechanism) -> range:
        start = len(study.jobs)
        study.jobs.extend(make_jobs(problem, mechanism, study.kind, horizons, top, study.driver, token, study.sureness))
        return range(start, len(study.jobs))

    pairing = Pairing([], [])
    for mechanism in mechanisms:
        numbers, places = add_jobs(mechanism), {}
        (pairing.baseline if mechanism == study.baseline else pairing.others).extend(numbers)
        for number in numbers:
            job = study.jobs[number]
            for v, h in np.ndindex(len(job.points), len(job.horizons)):
                places[job.points[v], job.horizons[h]] = Place(number, v, h)
        for number, point in enumerate(mechanism.grid()):
            study.rows.extend(Row(name, problem, point, horizon) for horizon in horizons)
            study.places.extend(places[number, horizon] for horizon in horizons)
    if study.baseline is not None:
        if not pairing.baseline:  # It is one value of a sweep, so it runs once more by itself.
            pairing.baseline.extend(add_jobs(study.baseline))
        study.pairings.append(pairing)


def _baseline(baseline: Mechanism | str, mechanisms: list[Mechanism]) -> Mechanism:
    if isinstance(baseline, str):
        label = checks.look_up("baseline", baseline, {one.name: one.name for one in mechanisms})
        baseline, *others = (one for one in mechanisms if one.name == label)
        if others:
            raise ValueError(f"several mechanisms are named {label!r}; give the baseline itself, or a label of its own")
    if check_mechanism_type(baseline).swept:
        raise ValueError(f"the baseline must be one value, not the sweep {baseline!r}")
    return baseline
