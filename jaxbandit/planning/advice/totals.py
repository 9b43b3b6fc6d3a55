"""The agent's test, for a log whose rows are totals, such as a keyword's whole day.

That test guards against rare, large values by imagining one more pull of each arm, which pays as much as a typical pull
of any. Where a row is a day, that is a day's reward for nothing, and an arm that gets little spend is never ruled out.
So each reward is taken net of what its cost would earn at the leader's ratio. The ratios keep their gaps and their
variances, and the imagined pull is then only as large as a row's noise.
"""

import math

import numpy as np

from jaxbandit.logs.log import Log
from jaxbandit.mechanisms.best_arm.uniform import Uniform
from jaxbandit.planning.live.agent import Agent

# Rows count as totals if their costs explain all but this share of their rewards' squares. For a Poisson count of
# conversions, that is so from three a row on.
_UNEXPLAINED = 0.25


def has_totals(log: Log) -> bool:
    rewards, costs = log.reward.log_values, log.cost.log_values
    if rewards is None or costs is None:
        return False
    residuals = rewards - costs * log.ratios.repeat(log.counts)
    return bool(residuals @ residuals < _UNEXPLAINED * (rewards @ rewards))


def unbeaten(log: Log, leader: str, delta: float, tolerance: float, floor: float) -> list[str]:
    """The rivals that the test cannot rule out. The `tolerance` is a share of the way down to the ratio `floor`."""
    rows = np.stack([np.asarray(log.reward.log_values), np.asarray(log.cost.log_values)])
    by_arm = dict(zip(log.names, np.split(rows, log.counts.cumsum()[:-1], axis=1), strict=True))
    (reward, cost), best = by_arm.pop(leader), log.ratios.max()

    def is_beaten(rival_reward: np.ndarray, rival_cost: np.ndarray) -> bool:
        to_beat = (1 - tolerance) * rival_reward + tolerance * floor * rival_cost
        pair = Agent(Uniform(), 2, reward_bounds=(-math.inf, math.inf))
        pair.tell(0, reward - best * cost, cost)
        pair.tell(1, to_beat - best * rival_cost, rival_cost)
        return pair.can_stop(delta) and pair.best == 0

    return [rival for rival, own in by_arm.items() if not is_beaten(*own)]
