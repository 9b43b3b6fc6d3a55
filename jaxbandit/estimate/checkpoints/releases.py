"""Which figures each release changed, so that a checkpoint never mixes old trials with new ones.

A checkpoint knows a built-in mechanism by its name and settings alone. A release that changes any figure for a seed
must therefore add a line to `CHANGES`.
"""

from collections.abc import Callable
from typing import NamedTuple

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


CHANGES = [
    Change("0.2.0", _reads_rounded_variances, "rounding no longer leaves equal samples a variance above 0"),
    Change("0.2.0", _samples_a_constant, "a Constant reward or cost is now known, and has no posterior"),
    Change("0.3.0", _is_thompson, "its Beta draws take fewer random bits, though their law is the same"),
]
