"""A spoiled trial is an error, whose message says what the mechanism may have done wrong."""

import numpy as np

from jaxbandit.mechanisms.index import IndexMechanism
from jaxbandit.mechanisms.structure import Structure
from jaxbandit.runtime.jobs import Job
from jaxbandit.scan.runs import TiledRuns


def check_unspoiled(jobs: list[Job], tiled: TiledRuns, first_trial: int) -> None:
    if tiled.are_all_ok():
        return
    runs = tiled.on_host()
    problem, value, horizon, lane = np.argwhere(~runs.ok)[0]
    job, rounds = jobs[problem], runs.pulls[problem, value, horizon, :, lane].sum()
    mechanism, trial = job.given[value], first_trial + lane
    if job.kind == "budget" and rounds >= job.setup.stoppings[horizon].rounds:
        raise ValueError(
            f"{mechanism!r} had not spent the budget after {rounds:,} rounds in trial {trial}; give a smaller one"
        )
    if job.setup.structure is Structure.SCHEDULE:
        raise ValueError(
            f"{mechanism!r} named no arm in trial {trial}, or its schedule counts other arms than are active"
        )
    if job.setup.structure is Structure.RATIONS:
        raise ValueError(f"{mechanism!r} named no arm in trial {trial}, or its rations count other arms than survive")
    if not isinstance(job.mechanisms[value], IndexMechanism):
        raise ValueError(
            f"{mechanism!r} chose no arm in trial {trial}: look for a NaN score, or a number that is not an arm's"
        )
    or_else = {
        Structure.LOCAL_INDEX: ". Or its index reads other arms, which local = True rules out",
        Structure.RISING_INDEX: ". Or its index reads other arms or falls with t, which grows_with_t = True rules out",
        None: ". Or its step chose no arm",
    }
    raise ValueError(
        f"{mechanism!r} gave a NaN index in trial {trial}: look for 0/0 where an arm's sums are still 0"
        + or_else.get(job.setup.structure, "")
    )
