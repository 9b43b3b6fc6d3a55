"""Which figures each release changed, so that continuing or merging never mixes old trials with new ones.

A file knows a built-in mechanism by its name and settings alone. A release that changes any figure for a seed
must therefore add a line to `CHANGES`.
"""

from collections.abc import Callable
from typing import NamedTuple

from packaging.version import Version

from jaxbandit import version
from jaxbandit.estimate.merging.rows import Clash
from jaxbandit.mechanisms.batched import BatchedMechanism
from jaxbandit.mechanisms.best_arm.auto import Auto
from jaxbandit.mechanisms.budgeted.thompson import BudgetedThompson
from jaxbandit.runtime.jobs import Job


class Change(NamedTuple):
    release: str
    applies: Callable[[Job], bool]
    reason: str


def _reads_rounded_variances(job: Job) -> bool:
    exact = all(law.is_bernoulli or not law.is_random for law in (job.problem.reward, job.problem.cost))
    return not exact and job.setup.behaviour.reads_variances


def _is_thompson(job: Job) -> bool:
    return isinstance(job.mechanisms[0], BudgetedThompson)


def _samples_a_constant(job: Job) -> bool:
    return _is_thompson(job) and any(not law.is_random for law in (job.problem.reward, job.problem.cost))


def _has_batches(job: Job) -> bool:
    return isinstance(job.mechanisms[0], BatchedMechanism)


def _has_batches_under_a_budget(job: Job) -> bool:
    return _has_batches(job) and job.setup.rounds[0] is None


def _is_auto(job: Job) -> bool:
    return isinstance(job.mechanisms[0], Auto)


CHANGES = [
    Change("0.2.0", _reads_rounded_variances, "rounding no longer leaves equal samples a variance above 0"),
    Change("0.2.0", _samples_a_constant, "a Constant reward or cost is now known, and has no posterior"),
    Change("0.3.0", _is_thompson, "its Beta draws take fewer random bits, though their law is the same"),
    Change("0.4.0", _has_batches, "its batches now grow with the pulls so far, so that it needs no horizon"),
    Change("0.5.0", _has_batches_under_a_budget, "under a budget it now weighs what each pull costs"),
    Change("0.5.0", _is_auto, "it has a new rule for pulling arms, and for naming one at the horizon"),
]


def changed(earlier: str, later: str, jobs: list[Job] | None) -> str | None:
    """Why two releases' trials of these jobs must not be added, as a clause; or None if they may be.

    The jobs are None if they cannot be made again, and then any change might apply.
    """
    if Version(later) > Version(version.__version__):
        return f"this jaxbandit cannot know what {later} changed; upgrade it"
    for change in CHANGES:
        if Version(earlier) < Version(change.release) <= Version(later):
            if jobs is None:
                return f"{change.release} changed the figures of some mechanisms, which may include this one"
            if job := next(filter(change.applies, jobs), None):
                return f"{change.release} changed the figures of {job.given[0].name} on this problem: {change.reason}"
    return None


def objection(release: str, jobs: list[Job]) -> str | None:
    """Why this release cannot go on from an earlier one's trials of these jobs; or None if it can."""
    reason = release != version.__version__ and changed(release, version.__version__, jobs)
    return f"it is from jaxbandit {release}, and {reason}. You can finish it with {release}" if reason else None


def check_not_later(release: str) -> None:
    if release != version.__version__ and Version(release) > Version(version.__version__):
        raise Clash(f"it is from jaxbandit {release}, which is later than this one. Upgrade to go on from it")
