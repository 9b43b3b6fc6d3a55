"""Which trials are done, and their tallies: in memory, or kept in a checkpoint file."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jaxbandit
from jaxbandit.engine.jobs import Job
from jaxbandit.estimate.fingerprint import describe
from jaxbandit.estimate.tally import Tally, add
from jaxbandit.results import files

# Writing may take this share of the time at most, and need not happen more often than this.
_WRITING_SHARE, _SECONDS_BETWEEN = 0.01, 2.0


class Ledger:
    def __init__(self, groups: int) -> None:
        self.done: list[list[list[int]]] = [[] for _ in range(groups)]  # for each group, disjoint [start, stop]
        self.tallies: list[list[Tally]] = [[] for _ in range(groups)]

    def record(self, group: int, trials: range, tallies: list[Tally]) -> None:
        spans: list[list[int]] = []
        for start, stop in sorted([*self.done[group], [trials.start, trials.stop]]):
            spans.append([spans.pop()[0] if spans and spans[-1][1] == start else start, stop])
        self.done[group] = spans
        self.tallies[group] = list(map(add, self.tallies[group], tallies)) if self.tallies[group] else tallies

    def missing(self, group: int, trials: range) -> list[range]:
        edges = [trials.start, *(edge for span in self.done[group] for edge in span), trials.stop]
        return [range(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True) if start < stop]


class Checkpoint(Ledger):
    def __init__(self, path: Path, study: dict[str, str], groups: int, trials: int) -> None:
        super().__init__(groups)
        self.path, self.study, self.due, self.whole = path, study, 0.0, True
        if path.exists():
            saved = files.read(path, "checkpoint")
            for name in study:
                if saved["study"].get(name) != study[name]:
                    raise ValueError(
                        f"the checkpoint {path} is from another study: the {name} differ. Give another path"
                    )
            if (most := max((stop for spans in saved["done"] for _, stop in spans), default=0)) > trials:
                raise ValueError(
                    f"the checkpoint {path} already goes up to {most:,} trials; ask for at least that many"
                )
            self.done, self.tallies = (
                saved["done"],
                [list(map(files.tally_from_data, group)) for group in saved["tallies"]],
            )
        self.write()  # A path that cannot be written should fail now, not after the work.

    def record(self, group: int, trials: range, tallies: list[Tally]) -> None:
        self.whole = False  # Ctrl-C may come between the two halves of the update.
        super().record(group, trials, tallies)
        self.whole = True
        if time.monotonic() >= self.due:
            self.write()

    def write(self) -> None:
        start, tallies = time.monotonic(), [list(map(files.tally_to_data, group)) for group in self.tallies]
        files.write(self.path, "checkpoint", {"study": self.study, "done": self.done, "tallies": tallies})
        self.due = start + max(_SECONDS_BETWEEN, (time.monotonic() - start) / _WRITING_SHARE)


@contextmanager
def ledger_for(path: Any, groups: list[list[Job]], details: dict[str, Any], trials: int) -> Iterator[Ledger]:
    """With a `path`, a checkpoint that this process alone holds, and that is written once more at the end."""
    if path is None:
        yield Ledger(len(groups))
        return
    import filelock

    jobs, path = [job for group in groups for job in group], Path(path)
    if not path.parent.is_dir():
        raise ValueError(f"cannot write the checkpoint {path}: there is no folder {path.parent}")
    problems = {problem: files.digest(files.problem_to_data(problem)) for problem in {job.problem for job in jobs}}
    study = details | {
        "problems": [problems[job.problem] for job in jobs],
        "horizons": [(job.horizons, job.top, type(job.driver).__name__) for job in jobs],
        "mechanisms": [
            [[(type(one).__name__, describe(one.settings)) for one in job.given] for job in group] for group in groups
        ],
        "sources of the mechanisms": [
            describe(cls) for cls in dict.fromkeys(type(one[0]) for job in jobs for one in (job.given, job.mechanisms))
        ],
        "versions of jaxbandit": jaxbandit.__version__,
    }
    try:
        lock = filelock.FileLock(f"{os.fspath(path)}.lock").acquire(timeout=0)
    except filelock.Timeout:
        raise ValueError(f"the checkpoint {path} is in use by another process") from None
    with lock:
        checkpoint = Checkpoint(path, {name: files.digest(value) for name, value in study.items()}, len(groups), trials)
        try:
            yield checkpoint
        finally:
            if checkpoint.whole:
                checkpoint.write()
