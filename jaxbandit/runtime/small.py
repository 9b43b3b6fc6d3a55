"""A small job gets a small program, since tracing and compiling a short cut would take longer than it saves."""

from collections import Counter

from jaxbandit.drivers.merge import Merge
from jaxbandit.drivers.scan import Scan
from jaxbandit.drivers.streaks import Streaks
from jaxbandit.runtime.jobs import Job
from jaxbandit.runtime.tiling import lanes_of

# These make the loop's very trials, with programs twice the size of its own.
_OPTIONAL = Merge, Streaks
# In the drivers' units: about a tenth of a second, which is less than it takes to trace one of those programs.
_SMALL = 5e7


def with_small_programs(groups: list[list[Job]], trials: int) -> list[list[Job]]:
    """The jobs of a class of mechanism share a program, so they all change to the plain loop or none does.

    A user's own keeps its short cut, which also checks what it has declared.
    """
    costs = Counter[type]()
    for job in (job for group in groups for job in group if _may_scan(job)):
        if costs[job.mechanism_class] <= _SMALL:
            lanes = lanes_of(trials * len(job.points), on_gpu=False)
            costs[job.mechanism_class] += int(lanes * Scan.plan(job.setup).estimated_cost)

    def smallest(job: Job) -> Job:
        is_small = _may_scan(job) and costs[job.mechanism_class] <= _SMALL
        return job._replace(driver=Scan.plan(job.setup)) if is_small else job

    return [list(map(smallest, group)) for group in groups]


def _may_scan(job: Job) -> bool:
    return job.is_built_in and type(job.driver) in _OPTIONAL
