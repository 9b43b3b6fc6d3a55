"""What is kept of a job's trials: whole numbers that add, so that the order and size of chunks change nothing.

Shapes use P for the problems that share a chunk, V for a job's hyperparameter values, H for its horizons and K for the
arms. A job's tally starts [V, H], and a row's tally is one entry of that. The keys are part of the saved format.
"""

import numpy as np

from jaxbandit.estimate.accumulator import bincount_last_axis
from jaxbandit.problems.laws import Floats
from jaxbandit.runtime.workers.ledger import Tally
from jaxbandit.scan.runs import ChunkRuns


def common_tally(runs: ChunkRuns) -> Tally:
    """What every result has, whatever it measures."""
    xp, arms = runs.xp, runs.pulls.shape[-2]
    return {
        "trials": xp.full(runs.choice.shape[:-1], runs.choice.shape[-1]),
        "choices": bincount_last_axis(runs.choice, arms) if runs.top_mask is None else runs.top_mask.sum(-1),
        "pulls": runs.pulls.sum(-1, dtype=np.int64),
    }


def trials_in(tally: Tally) -> int:
    return int(tally["trials"])


def mean_pulls(tally: Tally) -> Floats:
    """[K], from a row's tally."""
    return (tally["pulls"] / trials_in(tally)).astype(float)
