"""How long trials ran, for a study in which a mechanism may end them before the horizon."""

import numpy as np

from jaxbandit.estimate.tally import trials_in
from jaxbandit.runtime.jobs import Job
from jaxbandit.runtime.workers.ledger import Tally
from jaxbandit.scan.runs import HostRuns

# A trial's cost sums are rounded by up to this share, so one that is short of its budget by less did not stop early.
_ROUNDING = 1e-6


def tally(job: Job, runs: HostRuns) -> Tally:
    """`watched` counts the trials that `stopped` is out of. It is less than all of them after an older checkpoint."""
    horizons = np.array(job.horizons)[:, None]
    if job.kind == "rounds":
        stopped = np.sum(runs.pulls, 2) < horizons
    else:
        stopped = np.sum(runs.cost_sum, 2, dtype=np.float64) < horizons * (1 - _ROUNDING)
    return {"stopped": stopped.sum(-1), "watched": np.full(stopped.shape[:2], stopped.shape[2])}


def figures(job: Job, horizon: float, tally: Tally) -> dict[str, float]:
    mean_rounds = tally["pulls"].sum() / trials_in(tally)
    if not job.may_stop or (job.kind == "rounds" and mean_rounds == horizon):
        return {"mean_rounds": mean_rounds, "stopped": 0.0}
    stopped = float(tally["stopped"] / tally["watched"]) if "watched" in tally else np.nan
    return {"mean_rounds": mean_rounds, "stopped": stopped}
