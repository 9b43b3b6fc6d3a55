"""What makes two calls the same study, so that one may go on from the other's checkpoint."""

from typing import Any

from packaging.version import Version

import jaxbandit
from jaxbandit.estimate.checkpoints.fingerprint import describe, is_built_in
from jaxbandit.estimate.checkpoints.releases import CHANGES
from jaxbandit.results import files
from jaxbandit.runtime.jobs import Job

Digests = dict[str, str]
"""One for each part of a study, under the words that a refusal uses for that part."""

_SCALES, _SOURCES = "scales", "sources of the mechanisms"


def identify(groups: list[list[Job]], details: dict[str, object]) -> Digests:
    jobs = [job for group in groups for job in group]
    problems = {
        problem: files.digest(files.problem_to_data(problem, scales=False)) for problem in {job.problem for job in jobs}
    }
    parts = details | {
        "problems": [problems[job.problem] for job in jobs],
        "mechanisms": [
            [[(type(one).__name__, describe(one.settings)) for one in job.given] for job in group] for group in groups
        ],
        "horizons": [(job.horizons, job.top, type(job.driver).__name__.replace("Scan", "Stepwise")) for job in jobs],
        _SCALES: [(float(job.problem.reward.scale), float(job.problem.cost.scale)) for job in jobs],
        _SOURCES: [describe(cls) for cls in _classes(jobs) if not is_built_in(cls)],
    }
    return {name: files.digest(part) for name, part in parts.items()}


def objection(saved: dict[str, Any], study: Digests, jobs: list[Job]) -> str | None:
    """Why the study cannot go on from a checkpoint's content, as the end of a sentence; or None if it can."""
    is_version_1, release = "release" not in saved, saved.get("release", "0.1.0")
    if Version(release) > Version(jaxbandit.__version__):
        return f"is from jaxbandit {release}, which is later than this one. Upgrade to go on from it"
    for name in study:
        is_comparable = not (is_version_1 and name in (_SCALES, _SOURCES))
        if is_comparable and saved["study"].get(name) != study[name]:
            return f"is from another study: the {name} differ. Give another path"
    reason = _changed_figures(release, jobs)
    if reason is None and is_version_1:
        reason = _version_1_scales(jobs) or _version_1_sources(saved["study"][_SOURCES], jobs)
    if reason is None:
        return None
    return f"is from jaxbandit {release}, and {reason}. You can finish it with {release}, or give another path"


def _changed_figures(release: str, jobs: list[Job]) -> str | None:
    for change in CHANGES:
        if Version(change.release) > Version(release) and (job := next(filter(change.applies, jobs), None)):
            return f"{change.release} changed the figures of {job.given[0].name} on this problem: {change.reason}"
    return None


def _version_1_scales(jobs: list[Job]) -> str | None:
    """Format version 1 did not record the scales, since a law had only one."""
    for job in jobs:
        for role, law in (("reward", job.problem.reward), ("cost", job.problem.cost)):
            if law.scale != (old := files.version_1_scale(law)):
                return (
                    f"it ran with a scale of {old:.17g} for the {role}, where the scale is now {law.scale:g}; "
                    f"to go on from it, give that law scale={old:.17g} (--{role}-scale {old:.17g})"
                )
    return None


def _version_1_sources(saved: str, jobs: list[Job]) -> str | None:
    """Format version 1 has one digest for all the code, a user's and the built-in together."""
    if all(map(is_built_in, _classes(jobs))):
        return None
    return (
        f"the {_SOURCES} differ: yours was edited, or runs on another version of Python, or builds on code of "
        "jaxbandit's that has changed"
    )


def _classes(jobs: list[Job]) -> list[type]:
    return list(dict.fromkeys(type(one[0]) for job in jobs for one in (job.given, job.mechanisms)))
