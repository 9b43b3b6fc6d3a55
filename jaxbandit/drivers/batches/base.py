"""What the two drivers of batches have in common."""

from typing import cast

from jaxbandit.drivers.base import Driver, Setup, sureness_cost
from jaxbandit.mechanisms.batched import BatchedMechanism
from jaxbandit.mechanisms.stats import Task
from jaxbandit.pytree import pytree


@pytree
class BatchDriver(Driver):
    """A decision passes through some twenty arrays [K, T], so the tile is narrow enough for them all to stay cached."""

    entries_in_cache = 11_000
    fewest_lanes = 160


def batches_per_doubling(setup: Setup) -> int:
    return min(cast(BatchedMechanism, setup.mechanism).decisions(Task(setup.arms)), 2**30)


def decision_cost(arms: int, may_stop: bool) -> int:
    return 20 + 3 * arms + may_stop * sureness_cost(arms)
